package gate

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
)

// Export writes the entries that match as jsonl, json or csv, oldest first. It reads them page by page,
// so that a log of any length fits in memory.
func Export(ctx context.Context, to io.Writer, format string, filter AuditFilter, read func(context.Context, AuditFilter) ([]Entry, error)) error {
	// Both writers keep their first error for Flush.
	out := bufio.NewWriter(to)
	sheet := csv.NewWriter(out)
	switch format {
	case "csv":
		_ = sheet.Write([]string{"seq", "time", "operator", "login", "action", "run", "summary", "detail", "hash"})
	case "json":
		fmt.Fprint(out, "[")
	case "jsonl":
	default:
		return fault.Usage.New("--format must be jsonl, json or csv")
	}
	separator := ""
	for filter.Oldest, filter.Limit = true, 1000; ; {
		page, err := read(ctx, filter)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, e := range page {
			if format == "csv" {
				_ = sheet.Write([]string{strconv.FormatInt(e.Seq, 10), e.Time.Format(time.RFC3339Nano), block.Cell(e.Operator), block.Cell(e.Login),
					block.Cell(e.Action), block.Cell(e.Run), block.Cell(e.Summary), block.Cell(string(e.Detail)), block.Cell(e.Hash)})
			} else if text, err := json.Marshal(e); err != nil {
				return err
			} else {
				fmt.Fprintf(out, "%s%s\n", separator, block.SafeJSON(text))
			}
			if format == "json" {
				separator = ","
			}
			filter.After = e.Seq
		}
	}
	if sheet.Flush(); format == "json" {
		fmt.Fprintln(out, "]")
	}
	return errors.Join(sheet.Error(), out.Flush())
}
