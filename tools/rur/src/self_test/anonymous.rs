//! Takes out of a report what could tell whose machine it is.

use anyhow::Result;
use regex_lite::{Captures, Regex, escape};
use serde_json::Value;

/// The keys whose values are like serial numbers.
const SERIAL_KEYS: [&str; 3] = ["uuid", "UR_DEVICE_INFO_UUID", "UR_DEVICE_INFO_LUID"];
/// The keys whose values are rur's own words, which a user named `host` must not garble.
const FIXED_KEYS: [&str; 8] =
    ["aspects", "backend", "case", "cause", "label", "measure", "outcome", "part"];
/// Names that every machine has.
const COMMON_NAMES: [&str; 4] = ["root", "localhost", "localhost.localdomain", "(none)"];
/// A shorter name is hidden only as a whole word, since many words would contain it.
const SHORTEST_NAME_INSIDE_WORDS: usize = 5;
/// Packages install here. Any other folder may be named after a person or a project.
const SYSTEM_FOLDERS: [&str; 9] =
    ["/usr/", "/lib/", "/lib64/", "/etc/", "/dev/", "/sys/", "/proc/", "/opt/intel/", "/opt/rocm"];

const SERIAL: &str = "[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:xdigit:]]{32,}";
const PATH_PART: &str = r#"[^\s/:;,"'`()\[\]<>]+"#;

pub struct Anonymizer {
    /// Each name in lower case, with what stands for it. The longest is first.
    names: Vec<(String, &'static str)>,
    words: Regex,
    paths: Regex,
    /// A folder keeps its number, so the reader still sees which files lie together.
    folders: Vec<String>,
}

impl Anonymizer {
    pub fn of_this_machine() -> Result<Self> {
        let variable = |name| std::env::var_os(name).map(|it| it.to_string_lossy().into_owned());
        let home = std::env::home_dir().and_then(|it| Some(it.file_name()?.display().to_string()));
        let mut users = Vec::from_iter(["USER", "LOGNAME", "SUDO_USER"].map(variable));
        users.extend(account_names().into_iter().map(Some).chain([home]));
        let kernels = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let hosts = [Some(kernels), variable("HOSTNAME")].into_iter().flatten();
        Self::new(users.into_iter().flatten(), hosts)
    }

    fn new(
        users: impl Iterator<Item = String>,
        hosts: impl Iterator<Item = String>,
    ) -> Result<Self> {
        let with_short_form = |host: String| [host.split('.').next().unwrap_or("").into(), host];
        let hosts = hosts.flat_map(with_short_form).map(|host| (host, "<host>"));
        let mut names: Vec<_> = (users.map(|user| (user, "<user>")).chain(hosts))
            .map(|(name, mark)| (name.trim().to_ascii_lowercase(), mark))
            .filter(|(name, _)| !name.is_empty() && !COMMON_NAMES.contains(&name.as_str()))
            .collect();
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let words = names.iter().map(|(name, _)| escape(name));
        let words = Vec::from_iter([SERIAL.to_owned()].into_iter().chain(words)).join("|");
        // A space belongs to a path if a slash follows it within three words.
        let folder = format!("/+{PATH_PART}(?: {PATH_PART}){{0,3}}?");
        let paths = format!(r"(^|[^\w/>])((?:{folder})*)/+({PATH_PART})");
        let (words, paths) = (Regex::new(&format!("(?i){words}"))?, Regex::new(&paths)?);
        Ok(Self { names, words, paths, folders: Vec::new() })
    }

    pub fn clean(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if !is_constant(text) => *text = self.clean_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item)),
            Value::Object(members) => {
                members.retain(|key, _| !SERIAL_KEYS.contains(&key.as_str()));
                let free = members.iter_mut().filter(|it| !FIXED_KEYS.contains(&it.0.as_str()));
                free.for_each(|(_, member)| self.clean(member));
            }
            _ => {}
        }
    }

    fn clean_text(&mut self, text: &str) -> String {
        let (mut clean, mut done) = (String::new(), 0);
        for path in Vec::from_iter(self.paths.clone().captures_iter(text)) {
            let (Some(folder), Some(file)) = (path.get(2), path.get(3)) else { continue };
            let whole = &text[folder.start()..file.end()];
            if SYSTEM_FOLDERS.iter().any(|it| whole.starts_with(it)) && !whole.contains("/../") {
                continue;
            }
            clean += &self.without_names(&text[done..folder.start()]);
            // A library's name says what it is. Any other last part may be a folder again.
            let is_library = file.as_str().contains(".so") || file.as_str().ends_with(".icd");
            let hidden = if is_library { folder.as_str() } else { whole };
            clean += &format!("<path {}>", self.number_of(hidden));
            done = folder.start() + hidden.len();
        }
        clean + &self.without_names(&text[done..])
    }

    fn number_of(&mut self, folder: &str) -> usize {
        let known = self.folders.iter().position(|known| known == folder);
        1 + known.unwrap_or_else(|| {
            self.folders.push(folder.into());
            self.folders.len() - 1
        })
    }

    fn without_names(&self, text: &str) -> String {
        let replace = |found: &Captures| {
            let (word, place) = (&found[0], found.get(0).map_or(0..0, |it| it.range()));
            let is_inside_word = text[..place.start].ends_with(char::is_alphabetic)
                || text[place.end..].starts_with(char::is_alphabetic);
            match self.names.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                Some(_) if is_inside_word && word.len() < SHORTEST_NAME_INSIDE_WORDS => word,
                Some((_, mark)) => mark,
                None => "<id>",
            }
            .to_owned()
        };
        self.words.replace_all(text, replace).into_owned()
    }
}

/// As in `UR_DEVICE_TYPE_GPU`.
fn is_constant(text: &str) -> bool {
    let fits = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    text.starts_with("UR_") && text.chars().all(fits)
}

/// The login and the full name of the account, for a process that has no variables.
fn account_names() -> Vec<String> {
    let user = rustix::process::getuid().as_raw().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let mut rows = accounts.lines().map(|line| Vec::from_iter(line.split(':')));
    match rows.find(|row| row.get(2) == Some(&user.as_str())).as_deref() {
        Some([login, _, _, _, details, ..]) => {
            vec![(*login).into(), details.split(',').next().unwrap_or("").into()]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn anonymizer(users: &[&str], host: &str) -> Anonymizer {
        Anonymizer::new(users.iter().map(|&it| it.into()), [host.into()].into_iter()).unwrap()
    }

    #[test]
    fn names_go_in_any_case_and_inside_words_unless_they_are_short() {
        let mut anonymizer = anonymizer(&["alice", "al", "root", "user", ""], "lab7.example.org");
        for (text, clean) in [
            ("Alice@LAB7.example.org: libalicegpu.so", "<user>@<host>: lib<user>gpu.so"),
            ("al_2 on lab7 allocates a root device", "<user>_2 on <host> allocates a root device"),
            ("GPU-0a1b2c3d-1111-2222-3333-444455556666 failed", "GPU-<id> failed"),
            ("uuid=0102030405060708090a0b0c0d0e0f10;id=0x56a0", "uuid=<id>;id=0x56a0"),
        ] {
            assert_eq!(anonymizer.clean_text(text), clean);
        }
    }

    #[test]
    fn a_folder_becomes_a_number_unless_packages_install_there() {
        let mut anonymizer = anonymizer(&["alice"], "box");
        for (text, clean) in [
            ("X=/home/bob/lib:/usr/lib:/home/j.smith", "X=<path 1>:/usr/lib:<path 2>"),
            ("/home/bob/lib/libze.so.1 needs libm.so", "<path 1>/libze.so.1 needs libm.so"),
            ("in \"/data/Mary Ann Lee/x.icd\" and/or", "in \"<path 3>/x.icd\" and/or"),
            ("/usr/local/alice/libz.so and /dev/dri", "/usr/local/<user>/libz.so and /dev/dri"),
            ("/usr/lib/a.so needs /mnt/bob/b.so", "/usr/lib/a.so needs <path 4>/b.so"),
            ("/usr/lib/../../home/bob/c.so", "<path 5>/c.so"),
            ("src/cases/usm.rs:7 at 3 GB/s", "src/cases/usm.rs:7 at 3 GB/s"),
        ] {
            assert_eq!(anonymizer.clean_text(text), clean);
        }
    }

    #[test]
    fn serial_numbers_go_and_rurs_own_words_stay() {
        let mut report = json!([{ "uuid": "1", "queries": { "UR_DEVICE_INFO_UUID": [1] },
            "case": "usm::host", "type": "UR_HOST", "detail": "host" }]);
        anonymizer(&["host"], "box").clean(&mut report);
        let clean = json!([{ "queries": {}, "case": "usm::host", "type": "UR_HOST",
            "detail": "<user>" }]);
        assert_eq!(report, clean);
    }
}
