package incident

import (
	"fmt"
	"strings"

	"tandem/internal/fault"
)

// Advise says where to look, and what is usually wrong when code raises such an exception.
// It quotes none of the exception's message, which is the code's own text.
func Advise(e fault.Exception) string {
	advice := usualCause(e)
	if e.File == "" || e.Line == 0 {
		return advice
	}
	return fmt.Sprintf("Look at %s line %d. %s", e.File, e.Line, advice)
}

func usualCause(e fault.Exception) string {
	says := func(words string) bool { return strings.Contains(e.Message, words) }
	switch {
	case lacksProgram(e):
		return "It starts a program that this host lacks. Install that, or correct its name."
	case says("'NoneType'"), says("nil pointer"), says("nil map"):
		return "A value that it uses was never set. Find what gave nothing, and handle that case."
	case says("could not convert string to float"), says("invalid literal for int"):
		return "It reads text as a number. Look for a header row, an empty cell or a decimal comma."
	case says("broadcast"), says("shape"), says("same length"):
		return "The sizes of its arrays do not fit. Print each one's shape."
	case says("out of range"):
		return "It indexes past the end. Check the length first: the data may be empty."
	case says("by zero"):
		return "It divides by zero. Handle empty data, and values that do not vary."
	}
	switch e.Type[strings.LastIndex(e.Type, ".")+1:] {
	case "KeyError":
		return "That key is not there. Print the keys that are, and check the spelling and letter case."
	case "IndexError":
		return "It indexes past the end. Check the length first: the data may be empty."
	case "ZeroDivisionError":
		return "It divides by zero. Handle empty data, and values that do not vary."
	case "StatisticsError", "LinAlgError":
		return "The data are too few, or do not vary enough. Check them before the calculation."
	case "FileNotFoundError", "NotADirectoryError", "IsADirectoryError":
		return "That path is not a file in the sandbox. Start from DATA_DIR or RUNS_DIR, or add its folder to sandbox.read."
	case "PermissionError":
		return "Confined code writes only in WORK_DIR, and reads only what is in view."
	case "NameError", "UnboundLocalError":
		return "That name is not defined there. Check its spelling and its import; no variable lasts from an earlier run."
	case "AttributeError", "ImportError":
		return "That name does not exist there. Check its spelling, and the package's version with `tandem env check`."
	case "SyntaxError", "IndentationError", "TabError":
		return "It is not valid Python. Mend that line, or the one before it."
	case "TypeError":
		return "A value has the wrong type, or a call the wrong arguments."
	case "UnicodeDecodeError":
		return "The file is not in that encoding. Give open() the right one, or save the file as UTF-8."
	case "JSONDecodeError":
		return "The text is not JSON. It may be empty, or cut short."
	case "AssertionError":
		return "What it asserts does not hold. Find out whether the code or the expectation is wrong."
	case "MemoryError":
		return "It needs more than sandbox.memory_mb. Work on less data at a time, or raise that."
	case "RecursionError":
		return "It calls itself without end. Check the case that should stop it."
	case "SystemExit":
		return "The code chose to end there. Its output says why."
	}
	return "The traceback shows how it got there."
}

// lacksProgram reports whether Python could not find a program that it was to start.
func lacksProgram(e fault.Exception) bool {
	return e.Type == "FileNotFoundError" && strings.Contains(e.Traceback, ", in _execute_child")
}
