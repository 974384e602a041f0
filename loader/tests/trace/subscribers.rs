use crate::*;
use rur::{Call, Code, Subscriber};
use std::sync::mpsc::{Sender, channel};

struct Tool(Queue, Sender<(&'static str, usize, Code, u64)>);

impl Subscriber for Tool {
    fn begin(&self, _: &Call) -> u64 {
        self.0.finish().map_or(0, |()| 7)
    }

    fn end(&self, call: &Call, result: Code, from_begin: u64) {
        self.1.send((call.name(), call.arguments().len(), result, from_begin)).unwrap();
    }
}

#[test]
fn a_subscriber_joins_a_running_program_and_is_not_told_of_its_own_calls() {
    let mut run = Run::idle(|| {
        let (queue, (sender, seen)) = (queue(), channel());
        let subscription = rur::subscribe(Tool(queue.clone(), sender));
        queue.finish().unwrap();
        drop(subscription);
        queue.finish().unwrap();
        assert_eq!(Vec::from_iter(seen), [("urQueueFinish", 1, Code::SUCCESS, 7)]);
    });
    run.command.env_remove("RUR_LAYERS").env_remove("RUR_TRACE");
    assert_eq!(run.stderr(), "");
}
