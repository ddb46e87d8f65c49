package chat

import "context"

// Question asks the person at the terminal for one line.
func (c *Console) Question(ctx context.Context, prompt string) (string, error) {
	return c.readLine(ctx, prompt, nil)
}
