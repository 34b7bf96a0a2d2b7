package filter

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

var operatorTexts = [...]string{
	greater: " > ", atLeast: " >= ", equal: " = ", unequal: " != ", atMost: " <= ", less: " < ",
	isNull: " IS NULL", isNotNull: " IS NOT NULL", and: " AND ", or: " OR ",
}

const (
	comma  = ", "
	parens = len("()")
)

func (o op) separator() string { return operatorTexts[o] }

// listOpening returns what stands between the column and its several values.
func (o op) listOpening() string {
	if o == unequal {
		return " NOT IN ("
	}
	return " IN ("
}

// needsParens reports whether n, printed inside a branch, is joined by the other word.
// A list too long for one IN is printed as several.
func (n *node) needsParens(parent op) bool {
	if n.isLeaf() {
		return len(n.values) > maxListItems && n.op.listJoiner() != parent
	}
	return n.op != parent
}

// sizeIn returns n's printed length inside a branch.
func (n *node) sizeIn(parent op) int {
	if n.needsParens(parent) {
		return n.size() + parens
	}
	return n.size()
}

// String returns the tree in Datastream's grammar.
func (n *node) String() string { return n.stringIn(n.outermost()) }

func (n *node) outermost() op {
	if n.isLeaf() {
		return n.op.listJoiner()
	}
	return n.op
}

func (n *node) stringIn(parent op) string {
	var out strings.Builder
	out.Grow(n.sizeIn(parent))
	n.write(printer{&out}, parent)
	return out.String()
}

// digest returns hash(n.String()), without holding the text in memory.
func (n *node) digest() string {
	sum := sha256.New()
	out := bufio.NewWriter(sum)
	n.write(printer{out}, n.outermost())
	_ = out.Flush() // Writing to a hash never fails.
	return hex.EncodeToString(sum.Sum(nil))
}

// printer writes to memory or to a hash, neither of which can fail.
type printer struct{ to io.StringWriter }

func (p printer) print(s string) { _, _ = p.to.WriteString(s) }

func (n *node) write(out printer, parent op) {
	if n.needsParens(parent) {
		out.print("(")
		defer out.print(")")
	}
	if n.isLeaf() {
		n.writeLeaf(out)
	}
	for i, kid := range n.kids {
		if i > 0 {
			out.print(n.op.separator())
		}
		kid.write(out, n.op)
	}
}

func (n *node) writeLeaf(out printer) {
	if len(n.values) <= maxListItems {
		n.writeTest(out, n.values)
		return
	}
	separator := ""
	for values := range slices.Chunk(n.values, maxListItems) {
		out.print(separator)
		n.writeTest(out, values)
		separator = n.op.listJoiner().separator()
	}
}

func (n *node) writeTest(out printer, values []literal) {
	out.print(n.column)
	if len(values) > 1 {
		out.print(n.op.listOpening())
		defer out.print(")")
	} else {
		out.print(operatorTexts[n.op])
	}
	for i, value := range values {
		if i > 0 {
			out.print(comma)
		}
		out.print(value.sql)
	}
}

// measure sets size and floor. It must agree with write to the byte.
func (n *node) measure() {
	if n.isLeaf() {
		n.measureLeaf()
		return
	}
	separators := max(len(n.kids)-1, 0) * len(n.op.separator())
	size, floors, largestFloor := separators, separators, 0
	for _, kid := range n.kids {
		size += kid.sizeIn(n.op)
		floors += kid.floorInAnd()
		largestFloor = max(largestFloor, kid.floor())
	}
	if n.op == or {
		floors = largestFloor
	}
	n.setLengths(size, floors)
}

func (n *node) measureLeaf() {
	total, longest := 0, 0
	for _, value := range n.values {
		total += len(value.sql)
		longest = max(longest, len(value.sql))
	}
	size := n.overhead(len(n.values)) + total
	floor := size
	if n.op == equal {
		floor = n.overhead(1) + longest
	}
	n.setLengths(size, floor)
}

// overhead returns the length of a leaf with so many values, less the values themselves.
func (n *node) overhead(values int) int {
	switch {
	case values <= 1:
		return len(n.column) + len(operatorTexts[n.op])
	case values <= maxListItems:
		return len(n.column) + len(n.op.listOpening()) + (values-1)*len(comma) + len(")")
	}
	full := (values - 1) / maxListItems
	return full*(n.overhead(maxListItems)+len(n.op.listJoiner().separator())) + n.overhead(values-full*maxListItems)
}

// floorInAnd returns the least room that n needs beside other conditions.
func (n *node) floorInAnd() int { return min(n.sizeIn(and), n.floor()+parens) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
