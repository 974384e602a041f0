RUR_INLINE uint rur_width(uint w) { return 1; }
RUR_INLINE uint rur_lane(uint w) { return 0; }
RUR_INLINE uint rur_sub_group(uint w) { return rur_local_index(); }
RUR_INLINE uint rur_sub_groups(uint w) { return rur_local_count(); }
RUR_INLINE uint rur_lanes(uint w) { return 1; }
RUR_INLINE uint rur_are_full(uint w) { return 1; }
RUR_INLINE uint rur_members(uint w) { return 1; }
RUR_INLINE uint rur_active(uint w) { return 1; }
RUR_INLINE uint rur_shuffle(uint w, uint m, uint x, uint lane) { return x; }
RUR_INLINE ulong rur_ballot(uint w, uint m, uint vote) { return vote != 0; }
RUR_INLINE void rur_sub_group_barrier(uint w) {}
