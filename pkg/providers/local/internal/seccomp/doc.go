// Package seccomp builds the system call filter of a Linux sandbox, which closes
// what namespaces and Landlock leave open. The guest only installs it.
package seccomp
