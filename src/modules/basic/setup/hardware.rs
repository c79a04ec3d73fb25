//! Processors, memory, disks, mounts and the machine's make.

use std::collections::HashMap;

use itertools::Itertools;

use super::report::Report;
use crate::value::{Map, Value};

pub fn facts(report: &Report) -> Map {
    if let Some((_, cores, threads)) = mac(report) {
        return Map::new().with("processor_cores", cores).with("processor_vcpus", threads);
    }
    let uptime =
        report.line("/proc/uptime").and_then(|line| line.split('.').next()?.parse::<u64>().ok());
    let disks = report.between("/sys/block/", "/size").into_iter();
    let mut facts = processors(report)
        .with("uptime_seconds", uptime)
        .with("mounts", mounts(report))
        .with("devices", disks.map(|name| (name, disk(report, name))).collect::<Map>());
    let make = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor \
        board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name \
        product_serial product_uuid product_version sys_vendor";
    for file in make.split(' ') {
        let value =
            report.line(&format!("/sys/class/dmi/id/{file}")).filter(|line| !line.is_empty());
        facts.set(file.replace("sys_", "system_"), value.unwrap_or("NA"));
    }
    facts
}

/// A Mac's bytes of memory, cores and threads.
fn mac(report: &Report) -> Option<(u64, u64, u64)> {
    report.section("macos").lines().skip(1).filter_map(|line| line.parse().ok()).collect_tuple()
}

fn processors(report: &Report) -> Map {
    let lines = report.section("processors").lines().filter_map(|line| line.split_once(':'));
    let lines: Vec<_> = lines.map(|(key, value)| (key.trim(), value.trim())).collect();
    let values = |keys: &'static [&str]| {
        lines.iter().filter(move |(key, _)| keys.contains(key)).map(|(_, value)| *value)
    };
    let number = |keys| values(keys).next().and_then(|value| value.parse::<usize>().ok());
    let threads = values(&["processor"]).count();
    // Arm names no sockets, so that each processor counts as one.
    let sockets = Some(values(&["physical id"]).unique().count()).filter(|&count| count > 0);
    let cores = number(&["cpu cores"]).unwrap_or(1).max(1);
    let allowed = report.setting("/proc/self/status", "Cpus_allowed_list").map(|list| {
        let bounds =
            |range: &str| range.split('-').flat_map(str::parse::<usize>).minmax().into_option();
        list.split(',').filter_map(bounds).map(|(first, last)| last - first + 1).sum::<usize>()
    });
    let flags = values(&["flags", "Features"]).next().unwrap_or_default().split_whitespace();
    Map::new()
        .with("processor", values(&["processor", "vendor_id", "model name"]).collect::<Value>())
        .with("processor_count", sockets.unwrap_or(threads))
        .with("processor_cores", cores)
        .with("processor_threads_per_core", number(&["siblings"]).map_or(1, |count| count / cores))
        .with("processor_vcpus", threads)
        .with("processor_nproc", allowed.map_or(threads, |allowed| allowed.min(threads)))
        .with("flags", flags.collect::<Value>())
}

pub fn memory(report: &Report) -> Map {
    if let Some((bytes, ..)) = mac(report) {
        return Map::new().with("memtotal_mb", bytes >> 20);
    }
    let mb = |key| {
        let kb = report.setting("/proc/meminfo", key).and_then(|value| value.strip_suffix(" kB"));
        kb.and_then(|kb| kb.parse::<i64>().ok()).unwrap_or(0) / 1024
    };
    let usage = |total: i64, free: i64| Map::new().with("free", free).with("used", total - free);
    let (total, free, swap, swap_free) =
        (mb("MemTotal"), mb("MemFree"), mb("SwapTotal"), mb("SwapFree"));
    let by_kind = Map::new()
        .with("real", usage(total, free).with("total", total))
        .with("nocache", usage(total, free + mb("Cached") + mb("Buffers")))
        .with("swap", usage(swap, swap_free).with("total", swap).with("cached", mb("SwapCached")));
    Map::new()
        .with("memtotal_mb", total)
        .with("memfree_mb", free)
        .with("swaptotal_mb", swap)
        .with("swapfree_mb", swap_free)
        .with("memory_mb", by_kind)
}

fn mounts(report: &Report) -> Value {
    let spaces: HashMap<_, _> = report.section("space").lines().filter_map(space).collect();
    let mount = |line: &&str| {
        let (device, folder, kind, options) = line.split(' ').next_tuple()?;
        let is_storage = device.starts_with('/')
            || device.contains(":/")
            || ["zfs", "gpfs", "beegfs"].contains(&kind);
        let name = report.link(device).unwrap_or(device.trim_start_matches("/dev/"));
        let mut mount = Map::new()
            .with("mount", folder.replace(r"\040", " "))
            .with("device", device.replace(r"\040", " "))
            .with("fstype", kind)
            .with("options", options)
            .with("dump", 0)
            .with("passno", 0)
            .with("uuid", report.uuid(name).unwrap_or("N/A"));
        mount.extend(spaces.get(folder).cloned().unwrap_or_default());
        (is_storage && kind != "none").then_some(mount)
    };
    report.lines("/proc/mounts").iter().filter_map(mount).collect()
}

/// From a line of `stat -f`.
fn space(line: &str) -> Option<(&str, Map)> {
    let mut fields = line.splitn(7, ' ');
    let (block_size, unit, blocks, free, inodes, free_inodes) =
        fields.by_ref().take(6).map_while(|field| field.parse::<u64>().ok()).collect_tuple()?;
    let space = Map::new()
        .with("size_total", blocks.saturating_mul(unit))
        .with("size_available", free.saturating_mul(unit))
        .with("block_size", block_size)
        .with("block_total", blocks)
        .with("block_available", free)
        .with("block_used", blocks.saturating_sub(free))
        .with("inode_total", inodes)
        .with("inode_available", free_inodes)
        .with("inode_used", inodes.saturating_sub(free_inodes));
    Some((fields.next()?, space))
}

fn disk(report: &Report, name: &str) -> Map {
    let folder = format!("/sys/block/{name}/");
    let line = |file: &str| report.line(&format!("{folder}{file}"));
    let sector_size = line("queue/logical_block_size").unwrap_or("512");
    // The kernel counts in 512 bytes, whatever the sector's size.
    let extent = |file: &str| {
        let units = report.number(&format!("{folder}{file}")).unwrap_or(0);
        let sectors = units / (sector_size.parse().unwrap_or(512) / 512_i64).max(1);
        Map::new().with("sectors", sectors).with("size", human_size(units as f64 * 512.0))
    };
    let partitions = report.between(&folder, "/start").into_iter().map(|part| {
        let partition = extent(&format!("{part}/size"))
            .with("start", line(&format!("{part}/start")))
            .with("sectorsize", sector_size.parse::<u32>().ok())
            .with("uuid", report.uuid(part));
        (part, partition)
    });
    let scheduler = line("queue/scheduler").and_then(|all| all.split(['[', ']']).nth(1));
    let mut disk = extent("size")
        .with("sectorsize", sector_size)
        .with("removable", line("removable"))
        .with("rotational", line("queue/rotational"))
        .with("support_discard", line("queue/discard_granularity"))
        .with("scheduler_mode", scheduler.unwrap_or_default())
        .with("model", line("device/model"))
        .with("vendor", line("device/vendor"))
        .with("partitions", partitions.collect::<Map>());
    disk.extend(line("device/serial").map(|serial| ("serial".into(), serial.into())));
    disk
}

fn human_size(bytes: f64) -> String {
    let units = ["Bytes", "KB", "MB", "GB", "TB", "PB"];
    let power = ((bytes.max(1.0).log2() / 10.0) as usize).min(units.len() - 1);
    format!("{:.2} {}", bytes / 1024_f64.powi(power as i32), units[power])
}
