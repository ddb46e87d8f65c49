package pva

import (
	"errors"
	"fmt"
)

// A code is the first byte of a type: three bits of class, two of array form, and three of detail.
type code byte

const (
	codeBoolean code = 0x00
	codeFloat   code = 0x42
	codeDouble  code = 0x43
	codeString  code = 0x60
	codeStruct  code = 0x80
	codeUnion   code = 0x81
	codeAny     code = 0x82

	formMask     code = 0x18
	formVariable code = 0x08
	formFixed    code = 0x18
)

func (c code) item() code      { return c &^ formMask }
func (c code) isArray() bool   { return c&formMask != 0 }
func (c code) isInteger() bool { return c.item()&0xE0 == 0x20 }
func (c code) isSigned() bool  { return c&0x04 == 0 }

// isNumeric includes booleans.
func (c code) isNumeric() bool {
	return c.isInteger() || c.item() == codeBoolean || c.item() == codeFloat || c.item() == codeDouble
}

// width is the size of a numeric item.
func (c code) width() int { return 1 << (c & 3) }

// A node is a type. Nodes are shared through the cache, and never change.
type node struct {
	code    code
	bound   int // of a bounded or fixed array, or a bounded string
	members []member
	element *node // of an array of structures or unions
	bits    int   // how many it takes in a bitSet
	weight  int   // how many nodes it unfolds to
	height  int
}

type member struct {
	name string
	*node
}

// Cached types can refer to each other, so a few bytes could otherwise unfold without limit.
const heaviestType, tallestType = 10_000, 32

var errComplexType = errors.New("a type is too large or too deeply nested")

// What may stand in place of a type's code.
const typeNull, typeByID, typeWithID = 0xFF, 0xFE, 0xFD

// A typeCache holds the types that a server has numbered on one circuit.
type typeCache map[uint16]*node

// read returns nil for the null type, and after an error.
func (cache typeCache) read(r *reader, depth int) *node {
	if depth > tallestType {
		r.fail(errComplexType)
		return nil
	}
	switch first := r.byte(); first {
	case typeNull:
		return nil
	case typeByID:
		id := r.uint16()
		if cache[id] == nil {
			r.fail(fmt.Errorf("type %d was never defined", id))
		}
		return cache[id]
	case typeWithID:
		id := r.uint16()
		cache[id] = cache.define(r, code(r.byte()), depth)
		return cache[id]
	default:
		return cache.define(r, code(first), depth)
	}
}

func (cache typeCache) define(r *reader, c code, depth int) *node {
	n := &node{code: c, bits: 1, weight: 1}
	part := func() *node {
		inner := cache.read(r, depth+1)
		if inner == nil {
			r.fail(errors.New("a field has no type"))
			return &node{}
		}
		n.weight, n.height = n.weight+inner.weight, max(n.height, inner.height+1)
		if n.weight > heaviestType || n.height > tallestType {
			r.fail(errComplexType)
		}
		return inner
	}
	switch {
	case c.isNumeric() || c.item() == codeString:
		if c&formMask > formVariable {
			n.bound = max(r.size(), 0)
		}
	case c == 0x83 || c == 0x86: // a bounded string: the specification gives both codes
		n.code, n.bound = codeString, max(r.size(), 0)
	case c == codeStruct || c == codeUnion:
		r.rawText() // the type's name
		count := r.count(2)
		n.members = make([]member, 0, min(count, 64))
		for i := 0; i < count && r.err == nil; i++ {
			m := member{r.text(), part()}
			if n.members = append(n.members, m); c == codeStruct {
				n.bits += m.bits
			}
		}
	case c == codeStruct|formVariable || c == codeUnion|formVariable:
		n.element = part()
	case c == codeAny|formVariable:
		n.element = &node{code: codeAny, bits: 1, weight: 1}
	case c != codeAny:
		r.fail(fmt.Errorf("%#x is not a type", byte(c)))
	}
	if r.err != nil {
		return nil
	}
	return n
}

// find returns a structure's field and how many bits past the structure's own it lies.
func (n *node) find(name string) (*node, int) {
	if n == nil || n.code != codeStruct {
		return nil, 0
	}
	offset := 1
	for _, m := range n.members {
		if m.name == name {
			return m.node, offset
		}
		offset += m.bits
	}
	return nil, 0
}
