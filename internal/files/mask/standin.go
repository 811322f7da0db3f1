package mask

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// standIns gives each distinct string the next label. Unlike a hash, that cannot confirm a guess.
// Labels are letters, since the analysis gives digits a meaning: a few at the end of a name are
// an ordinal, others make a word a digest, and errors that differ only in them are equal.
type standIns struct {
	labels  map[string]string
	numbers map[string]int
	count   int
	// taken holds the labels of an earlier export that this one keeps as names.
	taken set
}

const prefix = "masked"

var earlierLabel = regexp.MustCompile(prefix + `-?0?([a-z]+)`)

func newStandIns(kept ...set) *standIns {
	s := &standIns{labels: map[string]string{}, numbers: map[string]int{}, taken: set{}}
	for _, names := range kept {
		for name := range names {
			for _, m := range earlierLabel.FindAllStringSubmatch(name, -1) {
				s.taken.add(m[1])
			}
		}
	}
	return s
}

func (s *standIns) label(text string) string {
	label := s.labels[text]
	for label == "" || s.taken[label] {
		s.count++
		var letters []byte
		for n := s.count; n > 0; n = (n - 1) / 26 {
			letters = append(letters, byte('a'+(n-1)%26))
		}
		slices.Reverse(letters)
		label = string(letters)
	}
	s.labels[text] = label
	return label
}

var digestShape = regexp.MustCompile(`^(?:[a-z0-9]+:)?[\w+/=-]{7,}$`)

// value looks like a digest if, and only if, the text does: a digest that cycles is a cause of its own.
func (s *standIns) value(text string) string {
	switch {
	case text == "":
		return ""
	case hasDigit(text) && digestShape.MatchString(text):
		return prefix + "-0" + s.label(text)
	}
	return prefix + "-" + s.label(text)
}

// word stands for one word of a longer name, and is one word itself.
func (s *standIns) word(text string) string { return prefix + s.label(text) }

// number stands for a number or an ID in a message.
func (s *standIns) number(text string) string {
	if s.numbers[text] == 0 {
		s.numbers[text] = len(s.numbers) + 1
	}
	return "#" + strconv.Itoa(s.numbers[text])
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }
