//! Gives a command to a queue or to a graph.

use super::mix::{GLOBAL_SIZE, LOCAL_SIZE, run_task};
use super::objects::WORD;
use super::*;
use std::ffi::c_void;
use std::ptr::null;

extern "C" fn enqueue_nothing(_: QueueHandle, _: *mut c_void) {}

impl Thread<'_> {
    /// Returns the mapping or the allocation that the command makes.
    pub unsafe fn enqueue(
        &self,
        queue: QueueHandle,
        command: &Command,
        blocks: Bool,
        waits: &[EventHandle],
        event: *mut EventHandle,
    ) -> Option<Object> {
        let (t, (count, list)) = (self.run.rig, counted_list(waits));
        macro_rules! call {
            ($function:ident($($argument:expr),*)) => {
                $function(queue, $($argument,)* count, list, event)
            };
        }
        let start = |memory| self.address(Span::whole(memory));
        let status = match *command {
            Command::Mix { by: Mixer::HostTask, .. } | Command::EmptyTask => {
                let function = ExpHostTaskFunction(Some(run_task));
                call!(urEnqueueHostTaskExp(function, self.task(command), null()))
            }
            Command::Mix { by, .. } => {
                let (style, kernels) = match by {
                    Mixer::Kernel(Style::SetArgs) => (Style::SetArgs, &self.kernels),
                    _ => (Style::WithArgs, &self.run.kernels),
                };
                let (kernel, args) = self.launch(kernels, command);
                let launch = t.launch(kernel, GLOBAL_SIZE, args).local(LOCAL_SIZE);
                launch.on(queue).style(style).raw(count, list, event)
            }
            Command::EmptyLaunch => {
                let launch = t.launch(
                    *self.run.kernels.indirect,
                    &[0],
                    indirect_args([null_mut(); 2], 0, 0, 0),
                );
                launch.on(queue).raw(count, list, event)
            }
            Command::Copy { to, from, words, rows: 1 } => {
                let [to_start, from_start, size] =
                    [to.start, from.start, words].map(|it| it * WORD);
                match (self.buffer(to.memory), self.buffer(from.memory)) {
                    (Some(to), Some(from)) => {
                        call!(urEnqueueMemBufferCopy(from, to, from_start, to_start, size))
                    }
                    (Some(to), None) => call!(urEnqueueMemBufferWrite(
                        to,
                        blocks,
                        to_start,
                        size,
                        self.address(from)
                    )),
                    (None, Some(from)) => call!(urEnqueueMemBufferRead(
                        from,
                        blocks,
                        from_start,
                        size,
                        self.address(to)
                    )),
                    (None, None) => call!(urEnqueueUSMMemcpy(
                        blocks,
                        self.address(to),
                        self.address(from),
                        size
                    )),
                }
            }
            Command::Copy { to, from, words, rows } => {
                let [to_pitch, from_pitch, width] =
                    [to.pitch, from.pitch, words].map(|it| it * WORD);
                let [to_at, from_at] = [to, from].map(|span| origin([span.start * WORD, 0, 0]));
                let all = region([width, rows, 1]);
                match (self.buffer(to.memory), self.buffer(from.memory)) {
                    (Some(to), Some(from)) => call!(urEnqueueMemBufferCopyRect(
                        from, to, from_at, to_at, all, from_pitch, 0, to_pitch, 0
                    )),
                    (Some(to), None) => call!(urEnqueueMemBufferWriteRect(
                        to,
                        blocks,
                        to_at,
                        from_at,
                        all,
                        to_pitch,
                        0,
                        from_pitch,
                        0,
                        start(from.memory)
                    )),
                    (None, Some(from)) => call!(urEnqueueMemBufferReadRect(
                        from,
                        blocks,
                        from_at,
                        to_at,
                        all,
                        from_pitch,
                        0,
                        to_pitch,
                        0,
                        start(to.memory)
                    )),
                    (None, None) => call!(urEnqueueUSMMemcpy2D(
                        blocks,
                        self.address(to),
                        to_pitch,
                        self.address(from),
                        from_pitch,
                        width,
                        rows
                    )),
                }
            }
            Command::Fill { to, words, rows, ref pattern } => {
                let (length, pattern, size) = (pattern.len() * WORD, source(pattern), words * WORD);
                match self.buffer(to.memory) {
                    Some(buffer) => call!(urEnqueueMemBufferFill(
                        buffer,
                        pattern,
                        length,
                        to.start * WORD,
                        size
                    )),
                    None if rows == 1 => {
                        call!(urEnqueueUSMFill(self.address(to), length, pattern, size))
                    }
                    None => call!(urEnqueueUSMFill2D(
                        self.address(to),
                        to.pitch * WORD,
                        length,
                        pattern,
                        size,
                        rows
                    )),
                }
            }
            Command::Map { span, words } => {
                let (buffer, flags) = (self.buffer(span.memory)?, MapFlags::READ | MapFlags::WRITE);
                let (offset, size) = (span.start * WORD, words * WORD);
                return Some(Object::pointer(|out| {
                    urEnqueueMemBufferMap(
                        queue, buffer, blocks, flags, offset, size, count, list, event, out,
                    )
                }));
            }
            Command::Unmap { buffer, map } => {
                call!(urEnqueueMemUnmap(self.buffer(buffer)?, start(map)))
            }
            Command::Allocate { kind, words, pool } => {
                let allocate = match kind {
                    UsmType::HOST => urEnqueueUSMHostAllocExp,
                    UsmType::DEVICE => urEnqueueUSMDeviceAllocExp,
                    _ => urEnqueueUSMSharedAllocExp,
                };
                return Some(Object::pointer(|out| {
                    allocate(queue, self.pool(pool), words * WORD, null(), count, list, out, event)
                }));
            }
            Command::Free(memory) => call!(urEnqueueUSMFreeExp(UsmPoolHandle::NULL, start(memory))),
            Command::Run(graph) => match *self.object(graph) {
                Object::CommandBuffer(buffer) => call!(urEnqueueCommandBufferExp(buffer)),
                Object::Graph(graph) => call!(urEnqueueGraphExp(graph)),
                _ => panic!("#{graph} is no graph"),
            },
            Command::Marker => call!(urEnqueueEventsWait()),
            Command::Barrier => call!(urEnqueueEventsWaitWithBarrier()),
            Command::Timestamp => call!(urEnqueueTimestampRecordingExp(blocks)),
            Command::EmptyNativeCall => {
                let function = ExpEnqueueNativeCommandFunction(Some(enqueue_nothing));
                call!(urEnqueueNativeCommandExp(function, null_mut(), 0, null(), null()))
            }
            Command::Prefetch(memory) => {
                call!(urEnqueueUSMPrefetch(start(memory), WORD, UsmMigrationFlags::HOST_TO_DEVICE))
            }
            Command::Advise(memory) => {
                urEnqueueUSMAdvise(queue, start(memory), WORD, UsmAdviceFlags::DEFAULT, event)
            }
        };
        status.ok();
        None
    }

    pub unsafe fn record(&self, recorder: Recorder, commands: &[Command]) -> Object {
        let t = self.run.rig;
        let flags = match recorder {
            Recorder::CommandBuffer => return self.append_all(commands),
            Recorder::Capture => QueueFlags::empty(),
            Recorder::CaptureWithBarriers => QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE,
        };
        let queue = t.new_queue(flags);
        let graph = t.capture(*queue, || {
            for command in commands {
                self.enqueue(*queue, command, Bool::FALSE, &[], null_mut());
                if recorder == Recorder::CaptureWithBarriers {
                    enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
                }
            }
        });
        Object::Graph(output(|out| urGraphInstantiateGraphExp(graph.0, out)))
    }

    unsafe fn append_all(&self, commands: &[Command]) -> Object {
        let (recording, next) = (self.run.rig.commands(IN_ORDER), after(&[]));
        for command in commands {
            match *command {
                Command::Copy { to, from, words, .. } => {
                    let (to, from, size) = (self.address(to), self.address(from), words * WORD);
                    append!(recording, next, urCommandBufferAppendUSMMemcpyExp(to, from, size))
                }
                Command::Fill { to, words, ref pattern, .. } => {
                    let (to, word, size) = (self.address(to), source(pattern), words * WORD);
                    append!(recording, next, urCommandBufferAppendUSMFillExp(to, word, WORD, size))
                }
                _ => {
                    let (kernel, args) = self.launch(&self.kernels, command);
                    recording.launch_or(kernel, &[], (GLOBAL_SIZE, LOCAL_SIZE), args, next)
                }
            };
        }
        recording.finalize();
        recording.buffer.retain().ok();
        Object::CommandBuffer(*recording.buffer)
    }
}
