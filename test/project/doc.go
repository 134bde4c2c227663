// Package project holds tests of the source tree itself: which package may import
// which, and that what the docs point to exists.
package project
