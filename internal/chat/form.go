package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
)

// fill asks for each of a form's values, and returns them as the next message.
func (c *Console) fill(ctx context.Context, form block.Form) (string, error) {
	c.Note("Enter takes the default, and Ctrl-C leaves the form.")
	values := map[string]any{}
	for i := 0; i < len(form.Fields); {
		field := form.Fields[i]
		typed, err := c.readLine(ctx, block.Line(cmp.Or(field.Label, field.Name))+": ", nil)
		if err != nil {
			return "", err
		}
		if typed = cmp.Or(typed, field.Default); typed != "" || field.Required {
			if values[field.Name], err = answerTo(field, typed); err != nil {
				c.Note("%s", err)
				continue
			}
		}
		i++
	}
	text, err := json.Marshal(values)
	return string(text), err
}

func answerTo(field block.Field, typed string) (any, error) {
	number, notNumber := strconv.ParseFloat(typed, 64)
	yes, isBoolean := map[string]bool{"y": true, "yes": true, "true": true, "n": false, "no": false, "false": false}[strings.ToLower(typed)]
	choice := slices.Index(field.Choices, typed)
	if choice < 0 {
		choice = slices.IndexFunc(field.Choices, func(choice string) bool { return strings.EqualFold(choice, typed) })
	}
	switch {
	case field.Type == "text" && typed != "":
		return typed, nil
	case field.Type == "number" && notNumber == nil && !math.IsNaN(number) && !math.IsInf(number, 0):
		return number, nil
	case field.Type == "boolean" && isBoolean:
		return yes, nil
	case choice >= 0:
		return field.Choices[choice], nil
	}
	takes := map[string]string{"text": "some text", "number": "a number, such as 0.5", "boolean": "yes or no", "choice": "one of " + strings.Join(field.Choices, ", ")}
	return nil, fmt.Errorf("it takes %s", takes[field.Type])
}
