// A warp holds 32 work-items that follow each other in the order of rur_local_index.
RUR_INLINE uint rur_warp_lane(void) {
  uint lane;
  __asm__("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}
RUR_INLINE uint rur_width(uint w) { return w; }
RUR_INLINE uint rur_lane(uint w) { return rur_warp_lane() & (w - 1); }
RUR_INLINE uint rur_sub_group(uint w) { return rur_local_index() / w; }
RUR_INLINE uint rur_sub_groups(uint w) { return (rur_local_count() + w - 1) / w; }
RUR_INLINE uint rur_lanes(uint w) { return min(w, rur_local_count() - rur_sub_group(w) * w); }
// The same for the whole group, since a branch that may divide a warp makes its shuffles slow.
RUR_INLINE uint rur_are_full(uint w) { return rur_local_count() % w == 0; }
RUR_INLINE uint rur_first_lane(uint w) { return rur_warp_lane() & (32 - w); }
RUR_INLINE uint rur_members(uint w) { return 0xffffffffu >> (32 - w) << rur_first_lane(w); }
RUR_INLINE uint rur_active(uint w) {
  uint active;
  __asm__ volatile("activemask.b32 %0;" : "=r"(active));
  return active & rur_members(w);
}
RUR_INLINE uint rur_shuffle(uint w, uint m, uint x, uint lane) {
  uint y;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, %3, %4;"
    : "=r"(y) : "r"(x), "r"(lane), "r"((32 - w) << 8 | 31), "r"(m));
  return y;
}
RUR_INLINE ulong rur_ballot(uint w, uint m, uint vote) {
  uint votes;
  __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
    : "=r"(votes) : "r"(vote), "r"(m));
  return (votes & m) >> rur_first_lane(w);
}
RUR_INLINE void rur_sub_group_barrier(uint w) {
  __asm__ volatile("bar.warp.sync %0;" : : "r"(rur_members(w)) : "memory");
}
