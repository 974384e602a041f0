RUR_INLINE uint rur_local_index(void) {
  return ((uint)get_local_id(2) * (uint)get_local_size(1) + (uint)get_local_id(1))
    * (uint)get_local_size(0) + (uint)get_local_id(0);
}
RUR_INLINE uint rur_local_count(void) {
  return (uint)get_local_size(0) * (uint)get_local_size(1) * (uint)get_local_size(2);
}
// In the functions for sub-groups, `w` is the size that the kernel has chosen for them, and `m`
// is the set of work-items that take part, from rur_members or rur_active.
