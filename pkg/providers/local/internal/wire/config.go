package wire

import "time"

// GuestName is the argv[0] that makes the binary a guest. Its one argument is its
// record: what the provider wants to know when it finds the process or its folder.
const GuestName = "sandclock-guest"

// RecordFile is the file in a sandbox's folder that holds the guest's process ID,
// a space, and its record.
const RecordFile = "record"

// MaxOutputBytes is how much of each of a command's streams the guest keeps.
const MaxOutputBytes = 1 << 20

// The levels of isolation.
const (
	Namespaces = "namespaces"
	Landlock   = "landlock"
	Seatbelt   = "seatbelt"
)

// A Config is the sandbox that a guest is to be.
type Config struct {
	Level string
	// Folder is where the files go, at the levels that have no mounts of their
	// own. The guest makes and removes it.
	Folder      string
	WritableDir string
	Env         []string
	Network     bool
	// LandlockABI is the version to enforce, or 0 for none.
	LandlockABI int
	Lifetime    time.Duration
}

// Message returns the Start request for c.
func (c Config) Message() Message {
	m := Message{Kind: Start, ID: uint32(c.LandlockABI), Number: int64(c.Lifetime)}
	if c.Network {
		m.Flags = 1
	}
	for _, text := range append([]string{c.Level, c.Folder, c.WritableDir}, c.Env...) {
		m.Fields = append(m.Fields, []byte(text))
	}
	return m
}

// ParseConfig reverses [Config.Message].
func ParseConfig(m Message) (Config, error) {
	const fixedFields = 3
	if m.Kind != Start || len(m.Fields) < fixedFields {
		return Config{}, ErrMalformed
	}
	c := Config{
		Level: string(m.Fields[0]), Folder: string(m.Fields[1]), WritableDir: string(m.Fields[2]),
		Network: m.Flags != 0, LandlockABI: int(m.ID), Lifetime: time.Duration(m.Number),
	}
	for _, variable := range m.Fields[fixedFields:] {
		c.Env = append(c.Env, string(variable))
	}
	return c, nil
}
