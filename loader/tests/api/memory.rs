use crate::{assert_fails, queue};
use rur::info::DeviceQuery;
use rur::{Code, DeviceMemory, HostMemory};

#[test]
fn new_memory_is_zero_even_where_other_data_was() {
    let queue = queue();
    let (context, device) = (queue.context(), queue.device());
    for _ in 0..4 {
        let mut on_device = DeviceMemory::<u8>::zeroed(&queue, 1000).unwrap();
        assert_eq!(queue.read_to_vec(&on_device).unwrap(), [0; 1000]);
        queue.fill(&mut on_device, 0xff).unwrap();
        for memory in [HostMemory::pinned(context, 1000), HostMemory::shared(context, device, 1000)]
        {
            let mut memory = memory.unwrap();
            assert_eq!(*memory, [0u8; 1000]);
            memory.fill(0xff);
        }
    }
}

#[test]
fn transfers_touch_only_their_range() {
    let queue = queue();
    let mut first = DeviceMemory::zeroed(&queue, 4).unwrap();
    let mut second = DeviceMemory::zeroed(&queue, 4).unwrap();
    queue.fill(&mut first, [1u8, 2, 3]).unwrap();
    queue.write(&mut first, 2, &[[7, 8, 9]]).unwrap();
    queue.copy(&mut second, &first).unwrap();
    let mut tail = HostMemory::pinned(queue.context(), 3).unwrap();
    queue.read(&second, 1, &mut tail).unwrap();
    assert_eq!(*tail, [[1, 2, 3], [7, 8, 9], [1, 2, 3]]);
}

#[test]
fn a_range_outside_the_memory_is_refused() {
    let queue = queue();
    let mut memory = DeviceMemory::from_slice(&queue, &[1u32, 2]).unwrap();
    let longer = DeviceMemory::zeroed(&queue, 3).unwrap();
    assert_fails(queue.write(&mut memory, 1, &[0, 0]), Code::INVALID_SIZE, "outside memory of 2");
    assert_fails(queue.read(&memory, usize::MAX, &mut [0, 0]), Code::INVALID_SIZE, "outside");
    assert_fails(queue.copy(&mut memory, &longer), Code::INVALID_SIZE, "3 items into 2");
    assert_fails(crate::queue().fill(&mut memory, 0), Code::INVALID_CONTEXT, "another context");
    assert_eq!(queue.read_to_vec(&memory).unwrap(), [1, 2]);
}

#[test]
fn too_large_an_allocation_names_the_limit() {
    let queue = queue();
    let limit = queue.device().info(DeviceQuery::MAX_MEM_ALLOC_SIZE).unwrap();
    let over = DeviceMemory::<u8>::zeroed(&queue, limit as usize + 1);
    assert_fails(over, Code::INVALID_USM_SIZE, &limit.to_string());
    let wrapping = HostMemory::<u64>::pinned(queue.context(), usize::MAX / 8 + 2);
    assert_fails(wrapping, Code::INVALID_USM_SIZE, "too many");
}

#[test]
fn memory_of_no_bytes_works() {
    let queue = queue();
    let empty = DeviceMemory::<u32>::zeroed(&queue, 0).unwrap();
    assert_eq!(queue.read_to_vec(&empty).unwrap(), []);
    let units = DeviceMemory::from_slice(&queue, &[(); 3]).unwrap();
    assert_eq!(queue.read_to_vec(&units).unwrap().len(), 3);
    assert_eq!(*HostMemory::<u64>::pinned(queue.context(), 0).unwrap(), []);
}

#[test]
fn memory_outlives_what_it_was_made_from() {
    let mut memory = HostMemory::<u64>::pinned(queue().context(), 1 << 16).unwrap();
    memory.fill(3);
    assert_eq!(std::thread::spawn(move || memory.iter().sum::<u64>()).join().unwrap(), 3 << 16);
}

#[test]
fn a_large_block_of_a_cpu_asks_for_huge_pages() {
    let memory = DeviceMemory::<u8>::zeroed(&queue(), 8 << 20).unwrap();
    let middle = memory.device_ptr().addr() + (4 << 20);
    let holds_it = |line: &&str| {
        let range = line.split(' ').next().and_then(|range| range.split_once('-'));
        let number = |text| usize::from_str_radix(text, 16).unwrap();
        range.is_some_and(|(start, end)| (number(start)..number(end)).contains(&middle))
    };
    let mappings = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let mut its_lines = mappings.lines().skip_while(|line| !holds_it(line));
    let flags = its_lines.find(|line| line.starts_with("VmFlags:")).unwrap();
    let linux_has_them = std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists();
    assert_eq!(flags.split(' ').any(|flag| flag == "hg"), linux_has_them, "{flags}");
}

#[test]
fn a_slice_of_many_megabytes_is_written_and_read_whole() {
    let queue = queue();
    let items = Vec::from_iter((0..1_000_003u32).map(|index| [index, !index, index * 3]));
    let mut memory = DeviceMemory::zeroed(&queue, items.len() + 2).unwrap();
    queue.write(&mut memory, 1, &items).unwrap();
    assert!(queue.read_to_vec(&memory).unwrap() == [&[[0; 3]], &items[..], &[[0; 3]]].concat());
    let mut back = vec![[0; 3]; items.len()];
    queue.read(&memory, 1, &mut back).unwrap();
    assert!(back == items);
}
