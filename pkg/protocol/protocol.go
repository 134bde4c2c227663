// Package protocol defines the messages that the coordinator, the job hosts and
// the collector exchange, their subjects, and their msgpack encoding. It does no I/O.
//
// A coordinator publishes a [Plan], then a [Trial] for each attempt. A job host
// answers the plan with a [HostReport], and each trial with one [Result]. The
// coordinator adds a [Judgement] and a [UnitEnd] for each unit, and a [RunEnd].
// Each record has a subject of its own on which the first writer wins, so any of
// them may be sent twice. Fields have the same names in msgpack and in JSON.
//
// Fields may be added within a [Version]; readers skip those they do not know.
package protocol

// Version is the newest message version that this build reads, and the one it writes.
const Version = 1

// Versioned is embedded in every message.
type Versioned struct {
	V int `json:"v"`
}
