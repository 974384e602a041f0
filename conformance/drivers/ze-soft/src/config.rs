//! The settings in `RUR_ZE_SOFT`.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use ze_sys::*;

use crate::extensions::{EXTENSIONS, VERSION_TEXT};
use crate::faults::{self, Faults};
use crate::profiles::PROFILES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hierarchy {
    Composite,
    Flat,
    Combined,
}

/// When a cache is flushed for a counter-based event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CounterFlush {
    Signal,
    Wait,
}

/// Who brings the descriptor in an IPC handle to another process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ipc {
    Off,
    Descriptor,
    Opaque,
}

#[derive(Debug)]
pub struct Config {
    pub opencl: Option<PathBuf>,
    pub api: ze_api_version_t,
    pub driver_version: u32,
    pub extensions: Vec<&'static str>,
    pub hierarchy: Hierarchy,
    pub cards: Vec<Card>,
    pub spirv: ze_api_version_t,
    pub maps_gaps: bool,
    pub counter_flush: CounterFlush,
    pub counters_need_peers: bool,
    pub sysman: bool,
    pub sysman_beside_variable: bool,
    pub peer_access: bool,
    pub ipc: Ipc,
    pub timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,
    pub timestamp_start: u64,
    pub latency: Duration,
    pub work: bool,
    pub reuse_builds: bool,
    pub keep_builds: Option<PathBuf>,
    pub init: ze_result_t,
    pub report: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Card {
    pub name: String,
    pub id: u32,
    pub ip_version: u32,
    pub uuid: Option<[u8; 16]>,
    pub pci: Option<[u32; 4]>,
    pub integrated: bool,
    pub coherent_engines: bool,
    pub coherent_host: bool,
    pub shared_rings: bool,
    pub cpu_copies: bool,
    pub staged_copies: bool,
    pub fp64: bool,
    pub stateful: bool,
    pub largest_is_all: bool,
    pub tiles: u32,
    pub copy_engines: u32,
    /// The spill memory that each kernel reports.
    pub spill: u32,
    /// How many groups a cooperative launch may have.
    pub cooperative_groups: u32,
    // Of each tile:
    pub eus: u32,
    pub slices: u32,
    pub memory: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            opencl: None,
            api: ZE_API_VERSION_1_15,
            driver_version: 0x0103_8000,
            extensions: EXTENSIONS.to_vec(),
            hierarchy: Hierarchy::Composite,
            cards: Vec::new(),
            spirv: ze_api_version_t::new(1, 4),
            maps_gaps: true,
            counter_flush: CounterFlush::Wait,
            counters_need_peers: false,
            sysman: true,
            sysman_beside_variable: true,
            peer_access: true,
            ipc: Ipc::Descriptor,
            timestamp_bits: 36,
            kernel_timestamp_bits: 32,
            timestamp_start: 0,
            latency: Duration::from_micros(500),
            work: true,
            reuse_builds: false,
            keep_builds: None,
            init: ZE_RESULT_SUCCESS,
            report: None,
        }
    }
}

impl Default for Card {
    fn default() -> Self {
        Self {
            name: "ze-soft GPU".into(),
            id: 0x50f7,
            ip_version: 12 << 22 | 60 << 14 | 7,
            uuid: None,
            pci: None,
            integrated: false,
            coherent_engines: true,
            coherent_host: true,
            shared_rings: false,
            cpu_copies: false,
            staged_copies: false,
            fp64: true,
            stateful: false,
            largest_is_all: false,
            tiles: 1,
            copy_engines: 1,
            spill: 0,
            cooperative_groups: 1,
            eus: 64,
            slices: 1,
            memory: 4 << 30,
        }
    }
}

/// The settings of this process. Bad ones are reported, and make `zeInit` fail.
pub fn config() -> &'static Config {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| {
        let variable =
            |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let mut text = variable("RUR_ZE_SOFT");
        if let hierarchy @ ("FLAT" | "COMPOSITE" | "COMBINED") =
            variable("ZE_FLAT_DEVICE_HIERARCHY").as_str()
        {
            text += &format!(";hierarchy={hierarchy}");
        }
        Config::parse(&text, &mut faults::settings()).unwrap_or_else(|message| {
            eprintln!("ze-soft: RUR_ZE_SOFT: {message}");
            Config { init: ZE_RESULT_ERROR_UNINITIALIZED, ..Config::default() }
        })
    });
    &CONFIG
}

pub fn has_extension(name: &str) -> bool {
    config().extensions.contains(&name)
}

/// In-order lists came with API 1.7, and counter-based events cannot be signalled without them.
pub fn has_in_order_lists() -> bool {
    config().api >= ZE_API_VERSION_1_7 || has_extension(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME)
}

pub fn need_extension(name: &str) -> crate::error::Result {
    ensure!(has_extension(name), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver lacks {name}");
    Ok(())
}

pub type Parsed<T = ()> = Result<T, String>;

/// Calls `set` with each key, in lower case, and its value.
pub fn each_setting(text: &str, mut set: impl FnMut(&str, &str) -> Parsed) -> Parsed {
    text.split([';', '\n']).map(str::trim).filter(|setting| !setting.is_empty()).try_for_each(
        |setting| {
            let (key, value) =
                setting.split_once('=').ok_or(format!("{setting:?} is not key=value"))?;
            set(&key.trim().to_lowercase(), value.trim())
                .map_err(|why| format!("{setting:?}: {why}"))
        },
    )
}

impl Config {
    fn parse(text: &str, faults: &mut Faults) -> Parsed<Self> {
        let (mut config, mut template) = (Self::default(), Card::default());
        each_setting(text, |key, value| config.set(key, value, &mut template, faults))?;
        if config.cards.is_empty() {
            config.cards.push(template);
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str, template: &mut Card, faults: &mut Faults) -> Parsed {
        match key {
            "opencl" => self.opencl = Some(value.into()),
            "profile" => {
                let settings = choice(value, &PROFILES)?.join(";");
                each_setting(&settings, |key, value| self.set(key, value, template, faults))?;
            }
            "api" => self.api = version(value, 17)?,
            "spirv" => self.spirv = version(value, 6)?,
            "maps_gaps" => self.maps_gaps = switch(value)?,
            "counter_flush" => {
                use CounterFlush::*;
                self.counter_flush = choice(value, &[("signal", Signal), ("wait", Wait)])?;
            }
            "counters_need_peers" => self.counters_need_peers = switch(value)?,
            "driver_version" => self.driver_version = number(value, 1, u32::MAX)?,
            "extensions" => self.extensions = extensions(value)?,
            "version_text" => {
                self.extensions.retain(|name| *name != VERSION_TEXT);
                self.extensions.extend(switch(value)?.then_some(VERSION_TEXT));
            }
            "without" => {
                let hidden = extensions(value)?;
                self.extensions.retain(|name| !hidden.contains(name));
            }
            "hierarchy" => {
                use Hierarchy::*;
                self.hierarchy = choice(
                    value,
                    &[("composite", Composite), ("flat", Flat), ("combined", Combined)],
                )?;
            }
            "sysman" => self.sysman = switch(value)?,
            "sysman_beside_variable" => self.sysman_beside_variable = switch(value)?,
            "peer_access" => self.peer_access = switch(value)?,
            "ipc" => {
                let ways =
                    [("off", Ipc::Off), ("descriptor", Ipc::Descriptor), ("opaque", Ipc::Opaque)];
                self.ipc = choice(value, &ways)?;
            }
            "timestamp_bits" => self.timestamp_bits = number(value, 8, 64)?,
            "kernel_timestamp_bits" => self.kernel_timestamp_bits = number(value, 8, 64)?,
            "timestamp_start" => self.timestamp_start = number(value, 0, u64::MAX)?,
            "latency_us" => self.latency = Duration::from_micros(number(value, 0, 60_000_000)?),
            "work" => self.work = switch(value)?,
            "reuse_builds" => self.reuse_builds = switch(value)?,
            "keep_builds" => self.keep_builds = Some(value.into()),
            "init" => self.init = result_code(value)?,
            "report" => self.report = Some(value.into()),
            "device" => self.cards.push(Card { name: value.into(), ..template.clone() }),
            _ if faults::KEYS.contains(&key) => faults.set(key, value)?,
            _ => self.cards.last_mut().unwrap_or(template).set(key, value)?,
        }
        Ok(())
    }
}

impl Card {
    fn set(&mut self, key: &str, value: &str) -> Parsed {
        match key {
            "id" => self.id = number(value, 0, 0xffff)?,
            "ip" => {
                let [architecture, release, revision] = fields(value, 10, "12.60.7")?;
                self.ip_version = architecture << 22 | release << 14 | revision;
            }
            "uuid" => {
                let digits = Some(value.replace('-', "")).filter(|digits| digits.len() == 32);
                let uuid = digits.and_then(|digits| u128::from_str_radix(&digits, 16).ok());
                self.uuid = Some(uuid.ok_or("expected 32 hexadecimal digits")?.to_be_bytes());
            }
            "pci" => self.pci = Some(fields(value, 16, "0000:3a:00.0")?),
            "integrated" => self.integrated = switch(value)?,
            "fp64" => self.fp64 = switch(value)?,
            "coherent_engines" => self.coherent_engines = switch(value)?,
            "coherent_host" => self.coherent_host = switch(value)?,
            "shared_rings" => self.shared_rings = switch(value)?,
            "cpu_copies" => self.cpu_copies = switch(value)?,
            "staged_copies" => self.staged_copies = switch(value)?,
            "stateful" => self.stateful = switch(value)?,
            "largest_is_all" => self.largest_is_all = switch(value)?,
            "tiles" => self.tiles = number(value, 1, 16)?,
            "copy_engines" => self.copy_engines = number(value, 0, 16)?,
            "eus" => {
                self.eus = number(value, 8, 1 << 16)?;
                if !self.eus.is_multiple_of(8) {
                    return Err("expected a multiple of 8".into());
                }
            }
            "slices" => self.slices = number(value, 1, 16)?,
            "cooperative_groups" => self.cooperative_groups = number(value, 1, u32::MAX)?,
            "spill" => self.spill = number(value, 0, u32::MAX)?,
            "memory_mib" => self.memory = number::<u64>(value, 1, 1 << 24)? << 20,
            _ => return Err("no such setting".into()),
        }
        Ok(())
    }
}

pub fn number<T: TryFrom<u64> + PartialOrd + std::fmt::Display>(
    value: &str,
    least: T,
    most: T,
) -> Parsed<T> {
    let parsed =
        value.strip_prefix("0x").map_or(value.parse(), |digits| u64::from_str_radix(digits, 16));
    let number = parsed.ok().and_then(|number| T::try_from(number).ok());
    number
        .filter(|number| least <= *number && *number <= most)
        .ok_or(format!("expected a number from {least} to {most}"))
}

fn version(value: &str, newest_minor: u16) -> Parsed<ze_api_version_t> {
    Ok(ze_api_version_t::new(1, number(value.strip_prefix("1.").unwrap_or(""), 0, newest_minor)?))
}

fn fields<const N: usize>(value: &str, radix: u32, example: &str) -> Parsed<[u32; N]> {
    let fields: Option<Vec<_>> =
        value.split([':', '.']).map(|field| u32::from_str_radix(field, radix).ok()).collect();
    fields
        .and_then(|fields| fields.try_into().ok())
        .ok_or(format!("expected something like {example}"))
}

fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found.map(|(_, choice)| *choice).ok_or_else(|| format!("expected one of {}", names()))
}

pub fn switch(value: &str) -> Parsed<bool> {
    choice(value, &[("on", true), ("off", false)])
}

pub fn result_code(value: &str) -> Parsed<ze_result_t> {
    let found = ze_result_t::ALL.iter().find(|(_, name)| name.eq_ignore_ascii_case(value));
    found.map(|(code, _)| *code).ok_or("expected a name such as ZE_RESULT_ERROR_UNKNOWN".into())
}

fn extensions(list: &str) -> Parsed<Vec<&'static str>> {
    let known: Vec<_> = EXTENSIONS.iter().map(|&name| (name, name)).collect();
    list.split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(|name| choice(name, &known))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Parsed<Config> {
        Config::parse(text, &mut Faults::NONE.clone())
    }

    #[test]
    fn device_keys_before_the_first_device_apply_to_all() {
        let cards = parse("tiles=2; device=A; eus=16; device=B; tiles=4").unwrap().cards;
        let facts: Vec<_> =
            cards.iter().map(|card| (card.name.as_str(), card.tiles, card.eus)).collect();
        assert_eq!(facts, [("A", 2, 16), ("B", 4, 64)]);
    }

    #[test]
    fn case_spaces_and_line_ends_do_not_matter() {
        let config = parse(" API = 1.3 \r\nHierarchy=FLAT;;").unwrap();
        assert_eq!((config.api, config.hierarchy), (ZE_API_VERSION_1_3, Hierarchy::Flat));
    }

    #[test]
    fn a_bad_setting_is_named_with_what_was_expected() {
        assert_eq!(parse("tiles=0").unwrap_err(), r#""tiles=0": expected a number from 1 to 16"#);
        assert_eq!(parse("tile=2").unwrap_err(), r#""tile=2": no such setting"#);
        assert_eq!(parse("flat").unwrap_err(), r#""flat" is not key=value"#);
    }
}
