// Package compat tests the two promises in CONTRIBUTING.md: a program written
// against a release keeps working, and whatever a release stored opens whole.
package compat
