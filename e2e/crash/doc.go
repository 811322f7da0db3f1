// Package crash tests that nothing acknowledged is lost or doubled when the
// agent and the server are killed, cut apart and run out of disk.
package crash
