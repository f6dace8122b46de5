package protocol

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

const zeros = "000000000"

// appendFixed writes a count of units of 10^-decimals exactly, without trailing zeros. decimals is from 1 to 9.
func appendFixed(into []byte, count int64, decimals int) []byte {
	digits, negative := strings.CutPrefix(strconv.FormatInt(count, 10), "-")
	if negative {
		into = append(into, '-')
	}
	digits = zeros[:max(decimals+1-len(digits), 0)] + digits
	point := len(digits) - decimals
	into = append(append(append(into, digits[:point]...), '.'), digits[point:]...)
	return bytes.TrimSuffix(bytes.TrimRight(into, "0"), []byte("."))
}

// parseFixed reads a JSON number as a count of units of 10^-decimals, rounded towards zero. It is exact for a number
// without an exponent, and fails for one that int64 cannot hold.
func parseFixed(number string, decimals int) (count int64, ok bool) {
	if strings.ContainsAny(number, "eE") {
		value, err := strconv.ParseFloat(number, 64)
		value *= math.Pow10(decimals)
		return int64(value), err == nil && math.Abs(value) < math.MaxInt64
	}
	whole, fraction, _ := strings.Cut(number, ".")
	count, err := strconv.ParseInt(whole+(fraction + zeros)[:decimals], 10, 64)
	return count, err == nil && whole != ""
}
