//! The checks that are written by hand. A function that has none goes straight to `forward`.
//!
//! Each needs its pointers to be null or valid, and its handles to have been checked. The spec's
//! conditions need not have been: a call that breaks one is on its way to be refused below.

pub use crate::forward::*;

/// Defines functions in a module, and lets them take the place of those from `forward`.
macro_rules! by_hand {
    ($($module:ident: $($function:ident)*;)*) => {$(
        mod $module;
        pub use $module::{$($function),*};
    )*};
}

by_hand! {
    creation:
        urAdapterGet urPlatformGet urDeviceGet urDeviceGetSelected urDevicePartition
        urMemBufferCreate urMemImageCreate urMemBufferPartition urPhysicalMemCreate
        urContextSetExtendedDeleter urContextGetNativeHandle urContextCreateWithNativeHandle;
    references:
        urAdapterRetain urAdapterRelease urDeviceRetain urDeviceRelease urContextRetain
        urContextRelease urMemRetain urMemRelease urSamplerRetain urSamplerRelease urProgramRetain
        urProgramRelease urKernelRetain urKernelRelease urQueueRetain urQueueRelease urEventRetain
        urEventRelease urPhysicalMemRetain urPhysicalMemRelease
        urUSMPoolRetain urUSMPoolRelease urBindlessImagesReleaseExternalMemoryExp;
    allocation:
        urUSMHostAlloc urUSMDeviceAlloc urUSMSharedAlloc urUSMFree urUSMGetMemAllocInfo;
    ordered:
        urEnqueueUSMDeviceAllocExp urEnqueueUSMSharedAllocExp urEnqueueUSMHostAllocExp
        urEnqueueUSMFreeExp urUSMContextMemcpyExp urUSMPoolDestroyExp
        urUSMPoolGetDefaultDevicePoolExp urUSMPoolGetDevicePoolExp;
    transfer:
        urEnqueueMemBufferRead urEnqueueMemBufferWrite urEnqueueMemBufferCopy urEnqueueMemBufferFill
        urEnqueueMemBufferReadRect urEnqueueMemBufferWriteRect urEnqueueMemBufferCopyRect
        urEnqueueMemBufferMap urEnqueueUSMMemcpy urEnqueueUSMMemcpy2D urEnqueueUSMFill
        urEnqueueUSMFill2D urEnqueueUSMPrefetch urEnqueueUSMAdvise urEnqueueMemImageRead
        urEnqueueMemImageWrite urEnqueueDeviceGlobalVariableRead urEnqueueDeviceGlobalVariableWrite;
    program:
        urProgramCreateWithIL urProgramSetSpecializationConstants urProgramBuild urProgramBuildExp
        urProgramCompile urProgramCompileExp urProgramLink urProgramLinkExp urKernelCreate;
    kernel:
        urKernelSetArgValue urKernelSetArgLocal urKernelSetArgPointer urKernelSetArgSampler
        urKernelSetArgMemObj urKernelGetNativeHandle urKernelGetSuggestedLocalWorkSizeWithArgs;
    launch: urEnqueueKernelLaunch urEnqueueKernelLaunchWithArgsExp;
    graph:
        urGraphCreateExp urQueueBeginGraphCaptureExp urQueueBeginCaptureIntoGraphExp
        urQueueEndGraphCaptureExp urQueueGetGraphExp urGraphInstantiateGraphExp urGraphDestroyExp
        urGraphExecutableGraphDestroyExp urEnqueueGraphExp;
    command_buffer:
        urCommandBufferCreateExp urCommandBufferRetainExp urCommandBufferReleaseExp
        urEnqueueCommandBufferExp urCommandBufferUpdateKernelLaunchExp
        urCommandBufferUpdateSignalEventExp urCommandBufferUpdateWaitEventsExp;
    append:
        urCommandBufferAppendKernelLaunchExp urCommandBufferAppendKernelLaunchWithArgsExp
        urCommandBufferAppendUSMMemcpyExp urCommandBufferAppendUSMFillExp
        urCommandBufferAppendUSMPrefetchExp urCommandBufferAppendUSMAdviseExp
        urCommandBufferAppendMemBufferFillExp urCommandBufferAppendMemBufferCopyExp
        urCommandBufferAppendMemBufferWriteExp urCommandBufferAppendMemBufferReadExp
        urCommandBufferAppendMemBufferCopyRectExp urCommandBufferAppendMemBufferWriteRectExp
        urCommandBufferAppendMemBufferReadRectExp urCommandBufferAppendNativeCommandExp;
    waiting:
        urEventWait urEventGetInfo urEventGetNativeHandle urEventSetCallback urQueueFinish
        urQueueGetInfo urQueueGetNativeHandle urEnqueueEventsWait urEnqueueEventsWaitWithBarrier
        urEnqueueEventsWaitWithBarrierExt urEnqueueTimestampRecordingExp urEnqueueHostTaskExp
        urDeviceWaitExp;
}
