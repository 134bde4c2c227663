package strictyaml

import "github.com/goccy/go-yaml/token"

// checkLimits runs before the library's parser, whose time and memory grow with
// the product of a file's depth, key length and keys per mapping.
func checkLimits(file string, tokens token.Tokens) error {
	var (
		nest   nesting
		values int
	)
	for _, t := range tokens {
		at := Place{File: file, Line: t.Position.Line}
		if t.Type == token.CommentType {
			continue
		}
		if t.Type != token.MappingValueType && t.Type != token.CollectEntryType {
			values++
		}
		keys := nest.follow(t)
		switch {
		case nest.depth() > MaxDepth:
			return at.Errorf("the nesting passes the limit of %d levels: check the indentation and brackets", MaxDepth)
		case values > MaxValues:
			return at.Errorf("the file passes the limit of %d values: split it", MaxValues)
		case keys > MaxKeys:
			return at.Errorf("the mapping passes the limit of %d keys: use fewer", MaxKeys)
		case t.Type == token.MappingValueType && len(nest.previous.Value) > MaxKeyBytes:
			return at.Errorf("the key is longer than the limit of %d bytes: quote text that has \": \" in it", MaxKeyBytes)
		}
		nest.previous = *t
	}
	return nil
}

// nesting follows the open collections without parsing them.
type nesting struct {
	brackets int
	blocks   []block
	previous token.Token
	// start is where the latest item began: its line's first token, or the first after a dash.
	start token.Position
}

type block struct{ column, keys int }

func (n *nesting) depth() int { return n.brackets + len(n.blocks) }

// follow returns how many keys the block mapping has, if t adds one.
func (n *nesting) follow(t *token.Token) (keys int) {
	switch n.previous.Type {
	case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
		n.start = *t.Position
	}
	if t.Position.Line != n.start.Line {
		n.start = *t.Position
	}
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		n.brackets++
	case token.SequenceEndType, token.MappingEndType:
		n.brackets = max(n.brackets-1, 0)
	case token.SequenceEntryType, token.MappingKeyType:
		n.enter(t.Position.Column)
	case token.MappingValueType:
		if n.brackets == 0 {
			open := n.enter(n.start.Column)
			open.keys++
			return open.keys
		}
	}
	return 0
}

func (n *nesting) enter(column int) *block {
	for len(n.blocks) > 0 && n.blocks[len(n.blocks)-1].column > column {
		n.blocks = n.blocks[:len(n.blocks)-1]
	}
	if len(n.blocks) == 0 || n.blocks[len(n.blocks)-1].column < column {
		n.blocks = append(n.blocks, block{column: column})
	}
	return &n.blocks[len(n.blocks)-1]
}
