// Package deploy holds no code. Its tests check the files beside it: the NATS
// configuration on real servers, and the manifests against the commands' flags.
package deploy
