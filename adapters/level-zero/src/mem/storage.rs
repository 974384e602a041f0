//! The content of a buffer or an image, which follows its use between the homes of a context.
//!
//! Each home that uses it gets a replica. A write leaves only that one current, and a stale one is
//! brought up to date, after all work queued so far, by the work that needs it next.

use super::map::Mapping;
use crate::driver::{ZeImage, ZeMemory, is_closing};
use crate::queue::{Chain, Span};
use crate::signal::Signal;
use crate::{Context, image};
use rur_adapter_common::lock;
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::adapter::Image;
use ur_api::{Object, Ref, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub enum Backing {
    Linear(ZeMemory),
    Image(ZeImage),
}

impl Backing {
    #[inline]
    fn handle(&self) -> usize {
        match self {
            Self::Linear(memory) => memory.address(),
            Self::Image(image) => image.native(),
        }
    }

    fn is_borrowed(&self) -> bool {
        match self {
            Self::Linear(memory) => !memory.is_owned(),
            Self::Image(image) => !image.is_owned(),
        }
    }
}

#[derive(Clone)]
enum Replica {
    Stale,
    /// From the end of the copy that brings the content, if there was one.
    Current(Option<Arc<Signal>>),
}

pub struct Storage {
    /// By home. There is only one if every home reaches it.
    backings: Vec<OnceLock<Backing>>,
    replicas: Mutex<Vec<Replica>>,
    pub mappings: Mutex<Vec<Mapping>>,
    pub context: Ref<Context>,
    pub size: usize,
    pub image: Option<Image>,
    /// The application's memory, in which a mapping must lie.
    pub host: Option<usize>,
    /// The content is in host memory, which an integrated GPU reaches as fast as its own.
    pub is_on_host: bool,
}

impl Storage {
    pub fn new(context: &Object<Context>, size: usize, image: Option<Image>) -> Self {
        let is_integrated = matches!(&context.homes[..], [home] if home.properties.is_integrated());
        Self {
            is_on_host: is_integrated && image.is_none(),
            backings: context.homes.iter().map(|_| OnceLock::new()).collect(),
            replicas: Mutex::new(vec![Replica::Stale; context.homes.len()]),
            mappings: Mutex::default(),
            context: context.share(),
            size,
            image,
            host: None,
        }
    }

    /// Takes native memory, which is on `home` or else in the reach of all.
    pub fn around(mut self, backing: Backing, home: Option<usize>) -> Self {
        self.is_on_host &= home.is_none();
        if home.is_none() {
            self.backings.truncate(1);
        }
        self.backings[home.unwrap_or(0)] = backing.into();
        lock(&self.replicas)[home.unwrap_or(0)] = Replica::Current(None);
        self
    }

    /// The address or the image on `home`, whatever it holds.
    #[inline]
    pub fn backing(&self, home: usize) -> Result<usize> {
        if let Some(backing) = self.backings[home].get() {
            return Ok(backing.handle());
        }
        let device = &self.context.homes[home];
        let backing = match &self.image {
            Some(image) => Backing::Image(image::create(&self.context, device, image)?),
            None if self.is_on_host => Backing::Linear(self.context.own_memory(None, self.size)?),
            None => Backing::Linear(self.context.own_memory(Some(device), self.size)?),
        };
        Ok(self.backings[home].get_or_init(|| backing).handle())
    }

    #[inline]
    pub fn locate(&self, chain: &mut Chain, access: Access) -> Result<usize> {
        if self.backings.len() == 1 {
            return self.backing(0);
        }
        let home = self.context.home_of(chain.device)?;
        let (target, mut replicas) = (self.backing(home)?, lock(&self.replicas));
        let source = replicas.iter().position(|replica| matches!(replica, Replica::Current(_)));
        match (&replicas[home], source) {
            (Replica::Current(arrival), _) => {
                chain.wait_for(arrival.clone().filter(|it| !it.is_known_set()))
            }
            (Replica::Stale, None) => replicas[home] = Replica::Current(None),
            (Replica::Stale, Some(source)) => {
                // Work that is not ordered with this may use other parts, through sub-buffers.
                chain.wait_for(self.context.ends_of_work()?);
                self.transfer(chain, source, target)?;
                replicas[home] = Replica::Current(Some(chain.signal()?));
            }
        }
        if access == Access::Write {
            let others = replicas.iter_mut().enumerate().filter(|(other, _)| *other != home);
            others.for_each(|(_, replica)| *replica = Replica::Stale);
        }
        Ok(target)
    }

    #[allow(unsafe_code)]
    fn transfer(&self, chain: &mut Chain, home: usize, target: usize) -> Result<()> {
        let (source, size) = (self.backing(home)?, self.size);
        // SAFETY: both replicas and the staging memory have the content's size, and are retired.
        unsafe {
            let Some(image) = self.image else {
                return chain.copy_anywhere(
                    Span::rows(source, size),
                    Span::rows(target, size),
                    [size, 1, 1],
                );
            };
            chain.staged(size, |chain, staging| {
                let [from, to] = [source, target].map(|raw| image::Location::whole(raw, image));
                let staging = from.packed(staging, image.extent());
                chain.detour(&self.context.homes[home], |chain| {
                    from.read(chain, staging, image.extent())
                })?;
                to.write(chain, staging, image.extent())
            })
        }
    }

    /// Makes the replica on `home` the only current one, for native code, and waits until it is.
    pub fn bring_now(&self, home: usize) -> Result<usize> {
        if self.backings.len() == 1 {
            return self.backing(0);
        }
        Chain::run_now(&self.context, &self.context.homes[home], |chain| {
            let _held = self.context.hold_buffers();
            self.locate(chain, Access::Write)
        })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // Memory that the application keeps must end up with the content. Nobody else has this
        // storage, so it needs no holding.
        let borrowed =
            self.backings.iter().position(|it| it.get().is_some_and(Backing::is_borrowed));
        if let Some(home) =
            borrowed.filter(|home| matches!(lock(&self.replicas)[*home], Replica::Stale))
            && !is_closing()
        {
            let device = &self.context.homes[home];
            let _ = Chain::run_now(&self.context, device, |chain| self.locate(chain, Access::Read));
        }
        let mappings = std::mem::take(&mut *lock(&self.mappings));
        self.context.retire((std::mem::take(&mut self.backings), mappings));
    }
}
