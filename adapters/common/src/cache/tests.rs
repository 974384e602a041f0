use super::setting::{Setting, parse};
use super::store::{LEAST_COST, LIMIT, SHARDS};
use super::*;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

fn store(entries_a_shard: u64) -> (TempDir, Store) {
    let parent = tempfile::tempdir().unwrap();
    let store =
        Store::new(parent.path().join("a b/programs"), entries_a_shard * LEAST_COST * SHARDS);
    (parent, store)
}

fn entry(key: Key) -> Entry {
    Entry { binary: key.as_ref().repeat(3), log: b"a remark".into() }
}

fn keys_of_one_shard() -> impl Iterator<Item = Key> {
    (0u32..).map(|number| Key::of(number.to_le_bytes())).filter(|key| key.as_ref()[0] < 16)
}

fn make_older(file: &Path, minutes: u64) {
    File::open(file)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_mins(minutes))
        .unwrap();
}

#[test]
fn a_key_tells_where_one_string_ends_and_the_next_begins() {
    let keys = [Key::of("ab").with("c"), Key::of("a").with("bc"), Key::of("abc").with("")];
    assert!(keys[0] != keys[1] && keys[1] != keys[2] && keys[2] != Key::of("abc"));
}

#[test]
fn an_entry_comes_back_and_only_its_user_can_reach_it() {
    let ((_parent, store), key) = (store(4), Key::of("one"));
    assert_eq!(store.read(key).unwrap(), None);
    store.write(key, &entry(key)).unwrap();
    assert_eq!(store.read(key).unwrap(), Some(entry(key)));
    for path in store.path(key).ancestors().take(3) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

/// The child is this test again. It rewrites one entry, and is killed as soon as a file is incomplete.
#[test]
fn a_kill_in_the_midst_of_a_write_leaves_the_earlier_entry() {
    const FOLDER: &str = "RUR_TEST_WRITE_TO";
    let (key, open) = (Key::of("one"), |folder: &Path| Store::new(folder.join("programs"), LIMIT));
    let large = Entry { binary: vec![7; 8 << 20], log: Vec::new() };
    if let Some(folder) = std::env::var_os(FOLDER) {
        return (0..1000).for_each(|_| open(folder.as_ref()).write(key, &large).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    store.write(key, &large).unwrap();
    let (path, test) = (store.path(key), std::thread::current());
    let whole = path.metadata().unwrap().len();
    let has_part = || {
        let files = fs::read_dir(path.parent().unwrap()).unwrap();
        files.flat_map(|it| it?.metadata()).any(|it| (1..whole).contains(&it.len()))
    };
    let kill_writer = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test.name().unwrap()]).env(FOLDER, folder.path());
        let mut writer = command.stdout(Stdio::null()).spawn().unwrap();
        while !has_part() && writer.try_wait().unwrap().is_none() {}
        writer.kill().and_then(|()| writer.wait()).unwrap();
        assert!(store.read(key).unwrap().as_ref() == Some(&large));
        has_part()
    };
    assert!((0..50).any(kill_writer), "no kill has landed in a write");
    assert_eq!(store.usage().unwrap().programs, 1);
}

#[test]
fn each_changed_byte_each_cut_and_another_keys_file_are_refused() {
    let key = Key::of("one");
    let file = entry(key).encode(key);
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert_eq!((Entry::decode(key, &changed), Entry::decode(key, &file[..at])), (None, None));
    }
    assert_eq!(Entry::decode(key, &[&file[..], &[0]].concat()), None);
    assert_eq!(Entry::decode(Key::of("two"), &file), None);
}

#[test]
fn a_pipe_in_an_entrys_place_is_not_waited_for_and_is_replaced() {
    let ((_parent, store), key) = (store(4), Key::of("one"));
    store.write(key, &entry(key)).unwrap();
    store.clear().unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, store.path(key), rustix::fs::Mode::RWXU).unwrap();
    assert_eq!(store.read(key).unwrap_err().to_string(), "it is damaged");
    store.write(key, &entry(key)).unwrap();
    assert_eq!(store.read(key).unwrap(), Some(entry(key)));
}

#[test]
fn what_others_may_write_to_is_not_used() {
    let ((_parent, store), key) = (store(4), Key::of("one"));
    store.write(key, &entry(key)).unwrap();
    store.check_writable().unwrap();
    for path in store.path(key).ancestors().take(3) {
        fs::set_permissions(path, Permissions::from_mode(0o770)).unwrap();
    }
    for outcome in
        [store.read(key).map(drop), store.write(key, &entry(key)), store.check_writable()]
    {
        assert_eq!(outcome.unwrap_err().to_string(), "other users may write to it");
    }
}

#[test]
fn the_entry_that_was_used_longest_ago_makes_room() {
    let ((_parent, store), keys) = (store(3), Vec::from_iter(keys_of_one_shard().take(4)));
    for (key, age) in keys.iter().zip([30, 20, 10]) {
        store.write(*key, &entry(*key)).unwrap();
        make_older(&store.path(*key), age);
    }
    store.read(keys[0]).unwrap();
    store.write(keys[3], &entry(keys[3])).unwrap();
    let is_kept = Vec::from_iter(keys.iter().map(|key| store.path(*key).exists()));
    assert_eq!(is_kept, [true, false, true, true]);
}

#[test]
fn an_entry_over_the_limit_is_left_out() {
    let ((_parent, store), key) = (store(1), Key::of("one"));
    let large = Entry { binary: vec![1; LEAST_COST as usize], log: Vec::new() };
    assert!(store.write(key, &large).unwrap_err().to_string().contains("32768 bytes"));
    assert_eq!(store.usage().unwrap(), Usage::default());
}

#[test]
fn a_killed_writers_draft_goes_after_an_hour_and_other_files_never() {
    let ((_parent, store), key) = (store(4), Key::of("one"));
    store.write(key, &entry(key)).unwrap();
    let path = store.path(key);
    let [dead, live, archive] =
        ["a.rur-draft", "b.rur-draft", "tar"].map(|it| path.with_extension(it));
    let elsewhere = format!("{}{}", if key.as_ref()[0] < 16 { 1 } else { 0 }, "0".repeat(63));
    let files = [dead, live, archive, path.with_file_name(elsewhere), path.with_file_name("notes")];
    for (file, age) in files.iter().zip([61, 59, 1000, 1000, 1000]) {
        fs::write(file, "half").unwrap();
        make_older(file, age);
    }
    store.write(key, &entry(key)).unwrap();
    assert_eq!(files.each_ref().map(|file| file.exists()), [false, true, true, true, true]);
    let bytes = path.metadata().unwrap().len() + 4;
    assert_eq!(store.clear().unwrap(), Usage { programs: 1, bytes });
    assert_eq!(files.each_ref().map(|file| file.exists()), [false, false, true, true, true]);
}

#[test]
fn writers_readers_and_a_deletion_at_once_never_show_a_part_of_an_entry() {
    let ((parent, store), keys) = (store(3), Vec::from_iter(keys_of_one_shard().take(5)));
    let work = || {
        for key in keys.iter().cycle().take(300) {
            // It fails if the folder goes at that moment.
            _ = store.write(*key, &entry(*key));
            assert!(store.read(*key).unwrap().is_none_or(|found| found == entry(*key)));
        }
    };
    std::thread::scope(|scope| {
        let workers = [(); 4].map(|()| scope.spawn(work));
        while !workers[0].is_finished() {
            _ = fs::remove_dir_all(parent.path().join("a b"));
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    store.write(keys[0], &entry(keys[0])).unwrap();
    assert!((1..=3).contains(&store.usage().unwrap().programs));
}

#[test]
fn the_setting_is_taken_in_any_case_and_with_spaces() {
    for (value, setting) in [
        ("", Setting::On),
        (" On\r\n", Setting::On),
        ("OFF", Setting::Off),
        ("0", Setting::Off),
        (" /Data/My Cache\r", Setting::In("/Data/My Cache".as_ref())),
    ] {
        assert_eq!(parse(value.as_ref()).unwrap(), setting);
    }
    for value in ["no", "cache", "~/cache", "\u{1b}[2J"] {
        let error = parse(value.as_ref()).unwrap_err();
        assert!(error.message().starts_with(&format!("RUR_CACHE is {value:?}")), "{error}");
    }
    assert!(parse("/".repeat(4000).as_ref()).unwrap_err().message().contains("3900 bytes"));
}

#[test]
fn each_compiler_has_its_own_variables_in_any_order() {
    let select = |compiler: Compiler, names: &[&str]| {
        let all = names.iter().map(|name| (OsString::from(name), OsString::new())).collect();
        Vec::from_iter(compiler.select(all).into_iter().map(|it| it.0))
    };
    let names = ["NEOReadDebugKeys", "PWD", "IGC_A", "CL_CONFIG_B", "CL_CONFIG_A", "ForceLargeGrf"];
    assert_eq!(select(Compiler::IntelCpu, &names), ["CL_CONFIG_A", "CL_CONFIG_B"]);
    assert_eq!(select(Compiler::IntelGpu, &names[1..]), ["IGC_A"]);
    assert_eq!(select(Compiler::IntelGpu, &names), ["ForceLargeGrf", "IGC_A", "NEOReadDebugKeys"]);
}
