package openai

import "strings"

// details joins the fragments of OpenRouter's reasoning_details. A signature covers a block's whole text,
// so fragments cannot go back as they came. Their index is 0 throughout a stream, and tells nothing.
type details []*detail

type detail struct {
	fields object
	text   strings.Builder
}

// textField names the field that arrives in pieces, for each type of detail that has one.
var textField = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func stringAt(fields object, key string) string {
	text, _ := fields[key].(string)
	return text
}

func (d *details) add(fragment object) {
	field := textField[stringAt(fragment, "type")]
	if len(*d) == 0 || field == "" || !(*d)[len(*d)-1].continuesWith(fragment) {
		*d = append(*d, &detail{fields: object{}})
	}
	last := (*d)[len(*d)-1]
	last.text.WriteString(stringAt(fragment, field))
	for key, value := range fragment {
		if value != nil && value != "" {
			last.fields[key] = value
		}
	}
}

// continuesWith is false once a block has its signature, which comes last.
func (d *detail) continuesWith(fragment object) bool {
	return stringAt(d.fields, "type") == stringAt(fragment, "type") && stringAt(d.fields, "signature") == ""
}

func (d details) whole() (blocks []object) {
	for _, block := range d {
		if field := textField[stringAt(block.fields, "type")]; field != "" {
			block.fields[field] = block.text.String()
		}
		blocks = append(blocks, block.fields)
	}
	return blocks
}

// isClaudes tells a detail that is one of Anthropic's thinking blocks, which are bound to all that came before them.
func isClaudes(detail object) bool { return strings.HasPrefix(stringAt(detail, "format"), "anthropic") }
