RUR_INLINE ulong rur_shuffle_64(uint w, uint m, ulong x, uint lane) {
  uint low = rur_shuffle(w, m, (uint)x, lane);
  uint high = rur_shuffle(w, m, (uint)(x >> 32), lane);
  return (ulong)high << 32 | low;
}
RUR_INLINE uint rur_lowest(ulong bits) { return (uint)popcount(~bits & (bits - 1)); }
RUR_INLINE ulong rur_below(uint lane) { return lane < 64 ? (1ul << lane) - 1 : ~0ul; }
