//! An application's own USM pools.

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
