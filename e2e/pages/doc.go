// Package pages uses the server's pages in a real browser, for each way of
// signing in. The chart's agents feed them, from several operators at once.
package pages
