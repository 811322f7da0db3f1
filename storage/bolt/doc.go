// Package bolt keeps records in one bbolt file.
//
// Beyond what package storage promises, it guarantees that:
//
//   - The file never grows past Options.MaxBytes.
//   - A file that is damaged, or of a newer format, is refused and left as it is.
//
// Records go into partitions, which follow one another in time and are dropped
// whole. In a partition, a stream holds one kind of signal from one target, in
// compressed blocks, and a workload's profiles share one table of symbols.
// docs/storage.md gives the format.
package bolt
