//! What there is to list, whatever the form.

#![deny(unsafe_code)]

use crate::machine::{self, Device, OfDevice};
use crate::{selector, terminal};
use anyhow::{Result, anyhow};
use rur::core::backends;
use rur::core::select::sycl::AllowList;
use rur::core::select::{self, Selection};
use ur_api::sys::{Backend, DeviceHandle, DeviceType};

pub struct Listing {
    pub selection: Option<Selection>,
    pub backends: Vec<(Backend, State)>,
    pub devices: Vec<Device>,
    /// How many root devices of the opened backends the selection leaves out.
    pub hidden: usize,
    allow_list: Option<AllowList>,
    /// The roots that rur keeps from SYCL programs.
    withheld: Vec<DeviceHandle>,
}

pub enum State {
    /// With the reason for each platform that is left out.
    Open(Vec<String>),
    Absent(String),
    /// The selection cannot match it.
    NotOpened,
}

impl Listing {
    pub fn new() -> Result<Self> {
        let selection =
            Selection::from_environment().map_err(|error| anyhow!("{}", error.message()))?;
        let allow_list = AllowList::find(&selector::sycl_folders(None));
        let allow_list = allow_list.inspect_err(|it| terminal::note(it.message())).ok().flatten();
        machine::start()?;
        let withheld = select::hidden_from_sycl(selection.as_ref());
        let mut listing =
            Self { selection, backends: vec![], devices: vec![], hidden: 0, allow_list, withheld };
        for adapter in &backends::ALL {
            let state = match &listing.selection {
                Some(selection) if !selection.may_match(adapter.backend) => State::NotOpened,
                _ => listing.open(adapter).unwrap_or_else(|it| State::Absent(it.message().into())),
            };
            listing.backends.push((adapter.backend, state));
        }
        Ok(listing)
    }

    fn open(&mut self, adapter: &backends::BuiltIn) -> ur_api::Result<State> {
        let left_out = (adapter.discover)()?.iter().map(|it| it.message().to_owned()).collect();
        let roots = Device::roots(adapter.backend)?;
        ur_api::ensure!(!roots.is_empty(), DEVICE_NOT_FOUND, "its drivers show no device");
        for root in roots {
            match &self.selection {
                Some(selection) => {
                    self.hidden += usize::from(!selection.takes(root.place()));
                    self.devices.extend(root.choose(selection)?);
                }
                None => self.devices.push(root),
            }
        }
        Ok(State::Open(left_out))
    }

    /// Why SYCL programs do not see the device.
    pub fn hidden_from_sycl(&self, device: &Device) -> Option<String> {
        match &self.allow_list {
            Some(list) if device.is_outside(Some(list)) => Some(machine::allow_list_source(list)),
            _ if self.is_withheld(device) => Some("rur, since it takes no SPIR-V".into()),
            _ => device.is_banned().then(|| "the libsycl of oneAPI 2025.3".into()),
        }
    }

    pub fn is_withheld(&self, device: &Device) -> bool {
        self.withheld.contains(&device.root().device())
    }

    /// The listed devices of other backends that are the same hardware.
    pub fn twins<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = &'a Device> {
        self.devices.iter().filter(move |other| {
            let (here, there) = (device.place(), other.place());
            if here.backend == there.backend || here.kind != there.kind {
                return false;
            }
            let agree = |one: Option<Vec<u8>>, other| one.is_some() && one == other;
            agree(device.uuid(), other.uuid())
                || (here.path.len() == there.path.len()
                    && agree(self.own_address(device), self.own_address(other)))
        })
    }

    /// The PCI address, unless the device shares it in its backend, as tiles do.
    fn own_address(&self, device: &Device) -> Option<Vec<u8>> {
        let address =
            |it: &Device| Some(it.get(OfDevice::PCI_ADDRESS)?.to_lowercase().into_bytes());
        let (place, own) = (device.place(), address(device)?);
        let is_peer = |it: &&Device| {
            it.place().backend == place.backend && it.place().path.len() == place.path.len()
        };
        let peers = self.devices.iter().filter(is_peer).filter(|it| it.place() != place);
        peers.filter_map(address).all(|other| other != own).then_some(own)
    }

    /// What each of SYCL's standard selectors takes, by its name.
    pub fn picks(&self) -> [(&'static str, Option<&Device>); 4] {
        let of_type = |kind| self.best(|device| device.place().kind == kind);
        [
            ("default", self.best(|_| true)),
            ("cpu", of_type(DeviceType::CPU)),
            ("gpu", of_type(DeviceType::GPU)),
            ("accelerator", of_type(DeviceType::FPGA)),
        ]
    }

    /// libsycl prefers a GPU to a CPU to any other type, then Level Zero, then the first.
    fn best(&self, fits: impl Fn(&Device) -> bool) -> Option<&Device> {
        const ORDER: [DeviceType; 2] = [DeviceType::GPU, DeviceType::CPU];
        let seen = self.devices.iter().filter(|it| !it.is_outside(self.allow_list.as_ref()));
        seen.filter(|device| fits(device) && !self.is_withheld(device)).min_by_key(|device| {
            let rank = ORDER.iter().position(|kind| *kind == device.place().kind);
            (rank.unwrap_or(ORDER.len()), device.place().backend != Backend::LEVEL_ZERO)
        })
    }
}
