// Package storage keeps records in one bbolt file.
//
// It guarantees that:
//
//   - A batch is on disk when Append returns, whole or not at all, and is
//     stored once however often it is sent.
//   - A record comes back as it went in, fields of later releases included. A
//     profile comes back with the same samples, stacks, lines, addresses and
//     labels, though not as the same bytes.
//   - No transaction is open while a caller's code runs, so a slow query holds
//     up nobody.
//   - The file never grows past Options.MaxBytes.
//   - A file that is damaged, or of a newer format, is refused and left as it is.
//
// Records go into partitions, which follow one another in time and are dropped
// whole. In a partition, a stream holds one kind of signal from one target, in
// compressed blocks, and a workload's profiles share one table of symbols.
// docs/storage.md gives the format.
package storage
