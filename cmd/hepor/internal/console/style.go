package console

import (
	"slices"
	"strconv"
	"strings"
)

// style is the styling that a task has asked for, as the parameters of ECMA-48's "select graphic rendition". It has no
// place for hidden or blinking text, or for fonts.
type style struct {
	bold, faint, italic, underlined, reversed string
	foreground, background                    string
}

// render returns text in this style, and then ends the style.
func (s *style) render(text string) string {
	if text == "" || *s == (style{}) {
		return text
	}
	codes := []string{s.bold, s.faint, s.italic, s.underlined, s.reversed, s.foreground, s.background}
	codes = slices.DeleteFunc(codes, func(code string) bool { return code == "" })
	return "\x1b[" + strings.Join(codes, ";") + "m" + text + "\x1b[0m"
}

// apply applies the parameters of one sequence, such as 1;31.
func (s *style) apply(parameters string) {
	for rest := strings.Split(parameters, ";"); len(rest) > 0; {
		code, err := strconv.Atoi("0" + rest[0])
		rest = rest[1:]
		switch {
		case err != nil: // too large, or with parts after colons
		case code == 38:
			s.foreground, rest = extendedColour("38", rest)
		case code == 48:
			s.background, rest = extendedColour("48", rest)
		case code == 58: // the colour of an underline
			_, rest = extendedColour("58", rest)
		default:
			s.set(code)
		}
	}
}

func (s *style) set(code int) {
	on := map[int]*string{1: &s.bold, 2: &s.faint, 3: &s.italic, 4: &s.underlined, 7: &s.reversed}
	switch tens, digit := code/10, code%10; {
	case code == 0:
		*s = style{}
	case on[code] != nil:
		*on[code] = strconv.Itoa(code)
	case code == 22:
		s.bold, s.faint = "", ""
	case code == 23 || code == 24 || code == 27:
		*on[digit] = ""
	case code == 39:
		s.foreground = ""
	case code == 49:
		s.background = ""
	case (tens == 3 || tens == 9) && digit <= 7:
		s.foreground = strconv.Itoa(code)
	case (tens == 4 || tens == 10) && digit <= 7:
		s.background = strconv.Itoa(code)
	}
}

// extendedColour reads 5;INDEX or 2;RED;GREEN;BLUE. Anything else gives no colour, and ends the sequence.
func extendedColour(code string, parameters []string) (colour string, rest []string) {
	count := 2
	if len(parameters) > 0 && parameters[0] == "2" {
		count = 4
	}
	if len(parameters) < count || count == 2 && parameters[0] != "5" {
		return "", nil
	}
	for _, parameter := range parameters[:count] {
		value, err := strconv.ParseUint("0"+parameter, 10, 8)
		if err != nil {
			return "", nil
		}
		code += ";" + strconv.FormatUint(value, 10)
	}
	return code, parameters[count:]
}
