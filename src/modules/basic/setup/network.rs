//! Interfaces, their addresses, and the default routes.

use ipnet::Ipv4Net;
use itertools::Itertools;

use super::report::Report;
use crate::value::{Map, Value};

/// The word after `key` in a line of `ip`.
fn after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != key).nth(1)
}

struct Address<'a> {
    interface: &'a str,
    address: &'a str,
    is_v4: bool,
    facts: Map,
}

impl<'a> Address<'a> {
    /// From `2: eth0    inet 192.0.2.2/24 brd 192.0.2.255 scope global eth0\ ...`.
    fn parse(line: &'a str) -> Option<Self> {
        let (_, interface, family, local) = line.split_whitespace().next_tuple()?;
        let address = local.split('/').next()?;
        let prefix = after(line, "peer").unwrap_or(local).split_once('/')?.1;
        let facts = Map::new().with("address", address).with("prefix", prefix);
        let facts = match family {
            "inet6" => facts.with("scope", after(line, "scope")),
            "inet" => {
                let net = Ipv4Net::new(address.parse().ok()?, prefix.parse().ok()?).ok()?;
                facts
                    .with("broadcast", after(line, "brd").unwrap_or_default())
                    .with("netmask", net.netmask().to_string())
                    .with("network", net.network().to_string())
            }
            _ => return None,
        };
        Some(Self { interface, address, is_v4: family == "inet", facts })
    }
}

pub fn facts(report: &Report) -> Map {
    let addresses: Vec<_> = report.section("ip").lines().filter_map(Address::parse).collect();
    let names = report.between("/sys/class/net/", "/mtu");
    let mut facts = Map::new().with("interfaces", names.clone());
    for (is_v4, version) in [(true, 4), (false, 6)] {
        let all = addresses.iter().filter(|found| found.is_v4 == is_v4).map(|found| found.address);
        let outward = all.filter(|address| !address.starts_with("127.") && *address != "::1");
        facts.set(format!("all_ipv{version}_addresses"), outward.collect::<Value>());
        let mut routes = report.section("ip").lines().filter_map(|line| {
            let source = after(line, "src")?;
            Some((line, addresses.iter().find(|own| own.is_v4 == is_v4 && own.address == source)?))
        });
        let default = routes.next().and_then(|(line, source)| default_route(report, line, source));
        facts.set(format!("default_ipv{version}"), default.unwrap_or_default());
    }
    for name in names {
        let own = |is_v4| {
            let own =
                addresses.iter().filter(|found| found.interface == name && found.is_v4 == is_v4);
            own.map(|found| found.facts.clone()).collect::<Vec<_>>()
        };
        let mut ipv4 = own(true).into_iter();
        let mut assigned = Map::new()
            .with("ipv4", ipv4.next())
            .with("ipv4_secondaries", ipv4.collect::<Value>())
            .with("ipv6", own(false));
        assigned.retain(|_, value| value.is_truthy());
        let interface: Map = interface(report, name).into_iter().chain(assigned).collect();
        facts.set(name.replace(['-', ':'], "_"), interface);
    }
    facts
}

fn default_route(report: &Report, line: &str, source: &Address) -> Option<Map> {
    let name = after(line, "dev")?;
    let mut route = source.facts.clone().with("interface", name);
    route.extend(after(line, "via").map(|gateway| ("gateway".into(), gateway.into())));
    if source.is_v4 {
        route.set("alias", name);
    }
    let is_shared = |key: &str| ["macaddress", "mtu", "type"].contains(&key);
    route.extend(
        interface(report, name).into_iter().filter(|(key, _)| key.as_str().is_some_and(is_shared)),
    );
    Some(route)
}

fn interface(report: &Report, name: &str) -> Map {
    let path = |file: &str| format!("/sys/class/net/{name}/{file}");
    let kind = match (report.setting(&path("uevent"), "DEVTYPE"), report.number(&path("type"))) {
        (Some("bridge"), _) => "bridge",
        (Some("bond"), _) => "bonding",
        (_, Some(1)) => "ether",
        (_, Some(32)) => "infiniband",
        (_, Some(512)) => "ppp",
        (_, Some(772)) => "loopback",
        (_, Some(65534)) => "tunnel",
        _ => "unknown",
    };
    let flags =
        report.line(&path("flags")).and_then(|hex| u32::from_str_radix(hex.get(2..)?, 16).ok());
    let mac = report.line(&path("address")).filter(|mac| !matches!(*mac, "" | "00:00:00:00:00:00"));
    let mut interface = Map::new()
        .with("device", name)
        .with("type", kind)
        .with("active", report.line(&path("operstate")) != Some("down"))
        .with("promisc", flags.is_some_and(|flags| flags & 0x100 != 0))
        .with("mtu", report.number(&path("mtu")))
        .with("macaddress", mac)
        .with("speed", report.number(&path("speed")))
        .with("pciid", report.link(&path("device")))
        .with("module", report.link(&path("device/driver/module")));
    interface.retain(|_, value| *value != Value::Null);
    interface
}
