package agent

import (
	"slices"

	"tandem/internal/agent/condense"
	"tandem/internal/block"
	"tandem/internal/fault"
)

// Output is what a tool found or did. A model gets the summary and the warnings first, and whole.
type Output struct {
	Summary  string        // one line, in the runtime's words
	Warnings []string      // what casts doubt on it; every list named "warnings" within Data joins them
	Data     any           // for the model, as JSON
	Terse    any           // the same in fewer bytes, if there is such a form. Condensed takes it for Data.
	Plain    string        // text such as code, which follows the summary as it is, in place of any JSON
	Images   []string      // artifacts, for a model that takes them
	Blocks   []block.Block // for people
	Failed   bool
}

// A Saver keeps the whole of an output that a model gets only in part, and returns the file's path.
type Saver func(whole []byte) (where string, err error)

// Failure is the output of a tool that returned an error.
func Failure(err error) Output {
	f := fault.From(err)
	return Output{Summary: f.Message, Data: map[string]string{"error": f.Code, "hint": hintForModel(f.Code, f.Kind, f.Hint)}, Failed: true}
}

// parts returns the summary and the warnings as the start of an object, and the data with hints that a model can follow.
func (o Output) parts() (head condense.Object, data any) {
	data, err := condense.TreeOf(o.Data)
	if err != nil {
		return Failure(err).parts()
	}
	var warnings []any
	for _, warning := range o.Warnings {
		warnings = append(warnings, warning)
	}
	data = condense.MapObjects(data, func(object condense.Object) condense.Object {
		found, _ := object.Get("warnings").([]any)
		warnings = append(warnings, found...)
		if code, hint := object.Text("code"), object.Text("hint"); code != "" && hint != "" {
			return append(object.Without("hint"), condense.Field{Key: "hint", Value: hintForModel(code, fault.Kind(object.Text("kind")), hint)})
		}
		return object
	})
	head = condense.Object{{Key: "summary", Value: o.Summary}}
	if warnings != nil {
		head = append(head, condense.Field{Key: "warnings", Value: warnings})
	}
	return head, data
}

func joined(head condense.Object, data any) string {
	if data != nil {
		head = append(slices.Clip(head), condense.Field{Key: "data", Value: data})
	}
	return condense.JSON(head)
}

// Text is the whole output: as JSON, unless it is Plain.
func (o Output) Text() string {
	if o.Plain != "" {
		return o.Summary + "\n" + o.Plain
	}
	return joined(o.parts())
}

// Within is Text if that has no more than so many bytes, and otherwise Condensed.
func (o Output) Within(bytes int, save Saver) string {
	if text := o.Text(); len(text) <= bytes {
		return text
	}
	return o.Condensed(bytes, save)
}

// Condensed is the output as JSON, with sensible digits, many numbers summed up, and data of at most
// about so many bytes. If anything but digits is lost, the whole goes to save, and the text names the file.
func (o Output) Condensed(bytes int, save Saver) string {
	if o.Plain != "" {
		if len(o.Plain) > bytes {
			o.Plain = block.Clip(o.Plain, bytes) + "\n[The rest does not fit. Ask for less at a time.]"
		}
		return o.Text()
	}
	if o.Terse != nil {
		o.Data = o.Terse
	}
	head, whole := o.parts()
	data := condense.MapObjects(whole, func(object condense.Object) condense.Object {
		if _, moved := object.Get("warnings").([]any); moved {
			return object.Without("warnings")
		}
		return object
	})
	data, shortened := condense.Within(data, bytes)
	if !shortened {
		return joined(head, data)
	}
	where, err := save([]byte(joined(head, whole)))
	note := condense.Field{Key: "whole", Value: where}
	if err != nil {
		note = condense.Field{Key: "whole_not_saved", Value: err.Error()}
	}
	return joined(append(head, note), data)
}
