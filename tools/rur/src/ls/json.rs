//! The listing for programs; `docs/commands.md` describes the format.

use super::listing::{Listing, State};
use super::sycl;
use crate::machine::{Device, OfDevice, OfPlatform};
use rur::core::ask;
use rur::core::select::{DevicePosition, backend_name, type_name};
use serde_json::{Map, Value, json};
use std::ffi::c_char;
use ur_api::query::{Decode, QueryKey};
use ur_api::reflect::{Enumeration, Link, Record, Type};
use ur_api::sys::{DeviceHandle, DeviceInfo, PlatformInfo};

/// It changes when a key goes or changes its meaning, not when one is added.
const FORMAT: u32 = 1;

pub fn document(listing: &Listing) -> Value {
    let backends = listing.backends.iter().map(|(backend, state)| {
        let (state, reasons) = match state {
            State::Open(left_out) => ("open", left_out.as_slice()),
            State::Absent(cause) => ("absent", std::slice::from_ref(cause)),
            State::NotOpened => ("not_opened", &[][..]),
        };
        json!({ "name": backend_name(*backend), "state": state, "reasons": reasons })
    });
    let picks = listing.picks().map(|(name, pick)| (name.to_owned(), json!(pick.map(label))));
    json!({
        "format": FORMAT,
        "backends": Vec::from_iter(backends),
        "selected_by": listing.selection.as_ref().map(|selection| selection.variable.name()),
        "hidden_devices": listing.hidden,
        "picks": Map::from_iter(picks),
        "devices": Vec::from_iter(listing.devices.iter().map(|it| describe(listing, it))),
    })
}

fn label(device: &Device) -> String {
    device.place().to_string()
}

fn describe(listing: &Listing, device: &Device) -> Value {
    json!({
            "label": label(device),
            "backend": backend_name(device.place().backend),
            "type": type_name(device.place().kind),
            "architecture": sycl::architecture(device),
            "aspects": sycl::aspects(device),
            "uuid": sycl::uuid(device),
            "hidden_from_sycl_by": listing.hidden_from_sycl(device),
            "quirks": device.root().quirks(),
            "same_device_as": Vec::from_iter(listing.twins(device).map(label)),
            "platform_queries": answers(|query| device.platform_bytes(query), |query, _| {
    (query == PlatformInfo::ADAPTER).then(|| backend_name(device.place().backend).into())
    }),
            "queries": answers(|query| device.bytes(query), |query, bytes| relative(device, query, bytes)),
            "sub_devices": Vec::from_iter(device.children().iter().map(|it| describe(listing, it))),
        })
}

/// A handle means nothing outside this process, so `name` says what it stands for.
fn answers<K: QueryKey>(
    ask: impl Fn(K) -> Option<Vec<u8>>,
    name: impl Fn(K, &[u8]) -> Option<String>,
) -> Map<String, Value> {
    let answer = |&query: &K| {
        let facts = query.facts()?;
        let ty = facts.answer?;
        let value = ask(query).and_then(|bytes| match ty {
            Type::Opaque => Some(name(query, &bytes).into()),
            Type::List(item @ Type::Opaque) => {
                Some(bytes.chunks(item.size()).map(|handle| name(query, handle)).collect())
            }
            _ => value(&ty, &bytes),
        });
        Some((facts.c_name.to_owned(), value.unwrap_or_default()))
    };
    K::ALL.iter().filter_map(answer).collect()
}

/// The label or name of the handle with which `device` has answered `query`.
fn relative(device: &Device, query: DeviceInfo, answer: &[u8]) -> Option<String> {
    if query == DeviceInfo::PLATFORM {
        return Some(device.platform_text(OfPlatform::NAME));
    }
    let handle = DeviceHandle::decode(answer).filter(|it| *it != DeviceHandle::NULL)?;
    let place = device.place();
    if query == DeviceInfo::PARENT_DEVICE && place.path.len() > 1 {
        return Some(
            DevicePosition { path: place.path[..place.path.len() - 1].to_vec(), ..*place }
                .to_string(),
        );
    }
    let roots = Device::roots(place.backend).unwrap_or_default();
    // SAFETY: a device keeps its relatives alive.
    let name = || unsafe { ask::device(handle, OfDevice::NAME) }.ok();
    roots.iter().find(|root| root.handle() == handle).map(label).or_else(name)
}

fn value(ty: &Type, bytes: &[u8]) -> Option<Value> {
    Some(match *ty {
        Type::List(Type::Char) => <[c_char]>::decode(bytes)?.into(),
        Type::List(item) | Type::Array(item, _) => {
            bytes.chunks(item.size()).map(|bytes| value(item, bytes)).collect::<Option<_>>()?
        }
        Type::Bool => (u8::decode(bytes)? != 0).into(),
        Type::Unsigned(1) => u8::decode(bytes)?.into(),
        Type::Unsigned(4) => u32::decode(bytes)?.into(),
        Type::Unsigned(_) => u64::decode(bytes)?.into(),
        Type::Signed => i32::decode(bytes)?.into(),
        Type::Float => f32::decode(bytes)?.into(),
        Type::Enum(names) => named(names, u32::decode(bytes)?),
        Type::Record(record) => members(record, bytes)?.into(),
        Type::Void | Type::Char | Type::Opaque | Type::Pointer(_) => return None,
    })
}

/// A value that the ABI has no name for stays a number.
fn named(names: &Enumeration, number: u32) -> Value {
    let name = |number: u32| names.find(number).map_or(json!(number), |known| json!(known.c_name));
    let bits = (0..u32::BITS).map(|bit| 1 << bit).filter(|bit| number & bit != 0);
    if names.is_flags { bits.map(name).collect() } else { name(number) }
}

/// A union stands for the member that its tag names.
fn members(record: &Record, bytes: &[u8]) -> Option<Map<String, Value>> {
    let at = |ty: &Type, offset: usize| bytes.get(offset..offset + ty.size());
    let mut members = Map::new();
    for (field, offset) in record.fields {
        let ty = match (field.ty, field.usage.link) {
            (Type::Record(union), Link::Tag(tag)) => {
                let (tag, at_tag) = record.fields.iter().find(|(it, _)| it.c_name() == tag)?;
                let tag = u32::decode(at(&tag.ty, *at_tag)?)?;
                let mut choices = union.fields.iter().map(|(member, _)| member);
                let chosen =
                    choices.find(|it| matches!(it.usage.link, Link::When(on) if on == tag));
                chosen.map_or(Type::Void, |member| member.ty)
            }
            (ty, _) => ty,
        };
        members.insert(field.c_name().into(), value(&ty, at(&ty, *offset)?).unwrap_or_default());
    }
    Some(members)
}
