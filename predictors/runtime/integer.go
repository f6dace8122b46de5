package runtime

import "math/bits"

// hash is FNV-1a over texts, each closed by a byte that UTF-8 never holds. Stored records depend on its values.
func hash(texts ...string) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	sum := uint64(offset)
	for _, text := range texts {
		for i := range len(text) {
			sum = (sum ^ uint64(text[i])) * prime
		}
		sum = (sum ^ 0xff) * prime
	}
	return sum
}

// octave is a doubling, in the units of log2.
const octave = 1 << 16

// log2 returns the binary logarithm of x, to within 0.008 octaves, and 0 for an x below 1.
func log2(x int64) int64 {
	if x <= 1 {
		return 0
	}
	whole := bits.Len64(uint64(x)) - 1
	part := int64(uint64(x) << (64 - whole) >> 48)
	const bow = 22713 // log2(1+f) is close to f + 0.3466 f (1-f)
	return int64(whole)*octave + part + part*(octave-part)*bow>>32
}
