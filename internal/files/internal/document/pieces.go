package document

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

// The YAML library takes up to a kilobyte for each value, so it gets a large document in pieces.
// In block style, indentation shows where a piece may end.
const (
	pieceBytes = 64 << 10
	// Each level reads its lines again, so below this one they stay together.
	deepestSplit = 32
)

var errIndivisible = errors.New("too many entries must be decoded at once")

var (
	itemLine = regexp.MustCompile(`^-(\s|$)`)
	keyLine  = regexp.MustCompile(`^(\? |("[^"]*"|'[^']*'|[\w./][^#]*?) *:(\s|$))`)
	// textLine opens a block of text, which is one value however long it is.
	textLine = regexp.MustCompile(`^ *(-|[^\s#]+:) +[|>][-+\d]*\s*$`)
)

// toJSON converts a YAML document.
func toJSON(doc []byte) ([]byte, error) { return inPieces(doc, pieceBytes) }

func inPieces(doc []byte, pieceBytes int) ([]byte, error) {
	if len(doc) <= pieceBytes {
		return yaml.ToJSON(doc)
	}
	c := &converter{doc: doc, pieceBytes: pieceBytes, out: make([]byte, 0, len(doc))}
	isBlock, err := c.block(0, len(doc), 0)
	switch {
	case isBlock && err == nil:
		return c.out, nil
	case isDecodable(doc):
		// A piece may lack an anchor, or end inside a quoted string that is not indented.
		return yaml.ToJSON(doc)
	case !isBlock || strings.Contains(err.Error(), "unknown anchor"):
		return nil, errIndivisible
	}
	return nil, err
}

// isDecodable reports whether a text is within the limit on entries. Each has one of these marks.
func isDecodable(text []byte) bool {
	entries := 0
	for _, mark := range []string{": ", ":\n", "- ", "-\n", "? ", "?\n", ",", "[", "{"} {
		entries += bytes.Count(text, []byte(mark))
	}
	return entries <= limit.YAMLEntries
}

// converter turns parts of doc, given as offsets of whole lines, into JSON.
type converter struct {
	doc, out   []byte
	pieceBytes int
}

// line returns the line that starts at an offset.
func (c *converter) line(at int) []byte {
	if i := bytes.IndexByte(c.doc[at:], '\n'); i >= 0 {
		return c.doc[at : at+i+1]
	}
	return c.doc[at:]
}

// cuts returns where the pieces of a mapping or a sequence in block style start, and where the last ends.
// An entry that is larger than a piece stands alone. It returns nothing for any other text.
func (c *converter) cuts(start, end int) (cuts []int, isSequence bool) {
	indent, entry := -1, start
	cuts = []int{start}
	endEntry := func(at int) {
		if last := cuts[len(cuts)-1]; at-last > c.pieceBytes && entry > last {
			cuts = append(cuts, entry)
		}
		entry = at
	}
	for at := start; at < end; at += len(c.line(at)) {
		body := bytes.TrimLeft(c.line(at), " ")
		depth := len(c.line(at)) - len(body)
		if text := bytes.TrimSpace(body); len(text) == 0 || text[0] == '#' || indent >= 0 && depth > indent {
			continue
		}
		switch isItem := itemLine.Match(body); {
		case indent < 0 && (isItem || keyLine.Match(body)):
			indent, isSequence = depth, isItem
		case depth != indent, isSequence && !isItem:
			return nil, false
		case isSequence, !isItem && body[0] != ':':
			// In a mapping, an item or a line that starts with a colon is the value of the key before it.
			endEntry(at)
		}
	}
	if indent < 0 {
		return nil, false
	}
	endEntry(end)
	return append(cuts, end), isSequence
}

// block converts a mapping or a sequence in block style. Of any other text it converts nothing.
func (c *converter) block(start, end, level int) (isBlock bool, err error) {
	cuts, isSequence := c.cuts(start, end)
	if cuts == nil || level > deepestSplit {
		return false, nil
	}
	brackets := "{}"
	if isSequence {
		brackets = "[]"
	}
	c.out = append(c.out, brackets[0])
	for i := 1; i < len(cuts) && err == nil; i++ {
		if i > 1 {
			c.out = append(c.out, ',')
		}
		from, to, isSplit := cuts[i-1], cuts[i], false
		if to-from > c.pieceBytes && isSequence {
			isSplit, err = c.item(from, to, level)
		} else if to-from > c.pieceBytes {
			isSplit, err = c.member(from, to, level)
		}
		if !isSplit {
			err = c.entries(from, to, brackets[0])
		}
	}
	c.out = append(c.out, brackets[1])
	return true, err
}

// item converts one item of a sequence if it is a block itself, as it shows once its dash is blank.
func (c *converter) item(start, end, level int) (isBlock bool, err error) {
	dash := end - len(bytes.TrimLeft(c.doc[start:end], " "))
	if c.doc[dash] != '-' {
		return false, nil
	}
	c.doc[dash] = ' '
	defer func() { c.doc[dash] = '-' }()
	return c.block(start, end, level+1)
}

// member converts one key of a mapping if the lines below it are a block.
func (c *converter) member(start, end, level int) (isBlock bool, err error) {
	head := c.line(start)
	if !bytes.HasSuffix(bytes.TrimSpace(head), []byte(":")) || !isDecodable(head) {
		return false, nil
	}
	alone, _ := yaml.ToJSON(head)
	key, isKey := bytes.CutSuffix(alone, []byte("null}"))
	if !isKey {
		return false, nil
	}
	before := len(c.out)
	c.out = append(c.out, key[1:]...)
	if isBlock, err = c.block(start+len(head), end, level+1); !isBlock {
		c.out = c.out[:before]
	}
	return isBlock, err
}

// entries has the library convert some entries, and leaves out the brackets around them.
func (c *converter) entries(start, end int, bracket byte) error {
	text := c.doc[start:end]
	if !isDecodable(text) && !textLine.Match(c.line(start)) {
		return errIndivisible
	}
	data, err := yaml.ToJSON(text)
	if err != nil {
		// With the lines before it left blank, the error has the document's line number.
		blank := bytes.Repeat([]byte("\n"), bytes.Count(c.doc[:start], []byte("\n")))
		_, placed := yaml.ToJSON(append(blank, text...))
		return cmp.Or(placed, err)
	}
	if len(data) < len("[0]") || data[0] != bracket {
		return errors.New("its lines are not of one block")
	}
	c.out = append(c.out, data[1:len(data)-1]...)
	return nil
}
