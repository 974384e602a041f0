//! `rur ls`

use crate::terminal::{self, Page, Style};
use anyhow::Result;
use rur::Runtime;
use rur::info::{DeviceQuery, PlatformQuery};
use std::collections::HashMap;
use std::process::ExitCode;

pub fn run() -> Result<ExitCode> {
    if let Some((name, driver)) = crate::wheel_driver::variable(None) {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(name, driver) };
    }
    let runtime = Runtime::new()?;
    let (mut page, mut numbers) = (Page::new(), HashMap::new());
    for device in runtime.devices()? {
        let backend = format!("{:?}", device.platform().backend()?).replace("UR_BACKEND_", "");
        let kind = format!("{:?}", device.info(DeviceQuery::TYPE)?).replace("UR_DEVICE_TYPE_", "");
        let number = numbers.entry(backend.clone()).and_modify(|last| *last += 1).or_insert(0);
        page.styled(Style::Cyan, &format!("[{backend}:{kind}][{backend}:{number}]").to_lowercase());
        page.line(&format!(
            " {}, {} {} [{}]",
            device.platform().info(PlatformQuery::NAME)?,
            device.info(DeviceQuery::NAME)?,
            device.info(DeviceQuery::VERSION)?,
            device.info(DeviceQuery::DRIVER_VERSION)?
        ));
    }
    page.print()?;
    if numbers.is_empty() {
        runtime.absent_backends().iter().for_each(|(_, why)| terminal::note(why.message()));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
