#pragma OPENCL EXTENSION cl_khr_subgroups : enable
RUR_INLINE uint rur_width(uint w) { return get_max_sub_group_size(); }
RUR_INLINE uint rur_lane(uint w) { return get_sub_group_local_id(); }
RUR_INLINE uint rur_sub_group(uint w) { return get_sub_group_id(); }
RUR_INLINE uint rur_sub_groups(uint w) { return get_num_sub_groups(); }
RUR_INLINE uint rur_lanes(uint w) { return get_sub_group_size(); }
RUR_INLINE uint rur_are_full(uint w) { return get_sub_group_size() == get_max_sub_group_size(); }
RUR_INLINE uint rur_members(uint w) { return 0; }
RUR_INLINE uint rur_active(uint w) { return 0; }
RUR_INLINE uint rur_shuffle(uint w, uint m, uint x, uint lane) {
  return intel_sub_group_shuffle(x, lane & (get_max_sub_group_size() - 1));
}
RUR_INLINE ulong rur_ballot(uint w, uint m, uint vote) {
  uint4 votes = sub_group_ballot(vote != 0);
  return (ulong)votes.y << 32 | votes.x;
}
RUR_INLINE void rur_sub_group_barrier(uint w) { sub_group_barrier(RUR_FENCES); }
