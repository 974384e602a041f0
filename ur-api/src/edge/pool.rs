//! An application's own USM pools.
//!
//! A pool's allocations share no page with any other. They are cut from slabs, so native code sees
//! the slab as the allocation, and must not free them. With `RUR_USM_POOL=off`, each gets a slab of
//! its own.
//!
//! - An allocation over `maxPoolableSize` gets a slab of its own, and is not kept. The default is
//!   half the limit of the context's pool, against which freed blocks count too.
//! - `minDriverAllocSize` is the size of a slab. The default is 64 KiB.
//! - `ZERO_INITIALIZE_BLOCK` zeroes new slabs, but not a block that is used again.
//! - `USE_NATIVE_MEMORY_POOL_EXP` is refused, since it is for allocation in queue order.
//!
//! A pool's last release gives its memory back. An allocation that is left stays valid until it is
//! freed, and its `POOL` query answers null from then on.

use super::args::{self, Releasing};
use super::outputs::{Out, Reply};
use crate::adapter::{Adapter, Context, PoolRules, Usm, UsmPool};
use crate::sys::{UsmPoolDesc, UsmPoolFlags, UsmPoolHandle, UsmPoolInfo, UsmPoolLimitsDesc};
use crate::{Answer, Error, Object, Result};

pub unsafe fn usm_pool_create<A: Adapter>(
    context: &Object<A::Context>,
    desc: &UsmPoolDesc,
    out: Out<UsmPoolHandle>,
) -> Result<()> {
    let flags = args::known(desc.flags, "pPoolDesc->flags")?;
    if flags.contains(UsmPoolFlags::USE_NATIVE_MEMORY_POOL_EXP) {
        return Err(Error::unsupported("the driver has no memory pools of its own"));
    }
    // SAFETY: the ABI asks for a valid chain.
    let limits = unsafe { args::chained::<UsmPoolLimitsDesc>(desc.pNext) };
    context.check_has_usm()?;
    let rules = PoolRules {
        is_zeroed: flags.contains(UsmPoolFlags::ZERO_INITIALIZE_BLOCK),
        largest_kept: limits.map_or(PoolRules::DEFAULT.largest_kept, |it| it.maxPoolableSize),
        smallest_slab: limits
            .map_or(PoolRules::DEFAULT.smallest_slab, |it| it.minDriverAllocSize.max(1)),
    };
    out.give(UsmPool::<A>::create(context, None, rules))
}

pub fn usm_pool_retain<A: Adapter>(pool: &Object<UsmPool<A>>) -> Result<()> {
    pool.retain();
    Ok(())
}

pub fn usm_pool_release<A: Adapter>(pool: Releasing<UsmPool<A>>) -> Result<()> {
    if let Some(pool) = pool.release()?.filter(|pool| !pool.is_default()) {
        A::Usm::end_pool(&*pool.context()?, &pool);
    }
    Ok(())
}

pub fn usm_pool_get_info<A: Adapter>(
    pool: &Object<UsmPool<A>>,
    query: UsmPoolInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &describe(pool, query)?)
}

pub(super) fn describe<A: Adapter>(
    pool: &Object<UsmPool<A>>,
    query: UsmPoolInfo,
) -> Result<Answer> {
    Ok(match query {
        UsmPoolInfo::REFERENCE_COUNT => pool.reference_count().into(),
        UsmPoolInfo::CONTEXT => (&pool.context()?).into(),
        _ => return Err(Error::unanswered()),
    })
}
