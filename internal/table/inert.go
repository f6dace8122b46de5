package table

import "strings"

// formulaStarts are the characters that make a spreadsheet run a cell, and the apostrophe that stops it.
const formulaStarts = "=+-@\t\r'"

// Inert escapes users' text for a cell of a CSV file, so that a spreadsheet does not run it as a formula.
func Inert(text string) string {
	if text != "" && strings.IndexByte(formulaStarts, text[0]) >= 0 {
		return "'" + text
	}
	return text
}

// Original undoes Inert.
func Original(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.IndexByte(formulaStarts, cell[1]) >= 0 {
		return cell[1:]
	}
	return cell
}
