//! The common forms of the `ansible.utils` filters for IP addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, ip_mask_to_prefix};
use num_bigint::BigInt;

use super::select::retain;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{IntoObj, Obj, View, as_int, text, view};

pub static FILTERS: &[Builtin] = builtins! {
    "ipaddr" ("query") => |c| each(c, |_| true),
    "ipv4" ("query") => |c| each(c, |address| address.ip().is_ipv4()),
    "ipv6" ("query") => |c| each(c, |address| address.ip().is_ipv6()),
    "ipwrap" ("") => |c| match view(c.input)? {
        View::List(list) => Ok(list.items().iter().map(wrap).collect::<Result<Vec<_>>>()?.obj()),
        _ => wrap(c.input),
    },
    "ipmath" ("amount") => |c| {
        let moved = moved(Address::of(c.input)?.ip(), as_int(c.need("amount")?)?);
        moved.map(|ip| ip.to_string()).ok_or_else(|| Fault::new("the result is not an address"))
    },
    "nthhost" ("query") => |c| {
        let address = Address::of(c.input)?;
        let host = address.nth(c.need_text("query")?.parse().map_err(Fault::new)?);
        Ok(host.map_or(false.obj(), |ip| ip.to_string().obj()))
    },
    "network_in_network" ("test") => |c| {
        Ok(Address::of(c.input)?.net.contains(&Address::of(c.need("test")?)?.net))
    },
};

/// An address, and the network that it is in.
#[derive(Clone, Copy)]
struct Address {
    net: IpNet,
    has_prefix: bool,
}

impl Address {
    /// Besides the usual forms, it reads an address as one number, and a prefix as a netmask.
    fn parse(text: &str) -> Option<Self> {
        let (ip, prefix) = text.split_once('/').map_or((text, None), |(ip, it)| (ip, Some(it)));
        let number = ip.parse::<u32>().map(|number| IpAddr::V4(number.into()));
        let ip = ip.parse().or(number).ok()?;
        let Some(prefix) = prefix else { return Some(Self { net: ip.into(), has_prefix: false }) };
        let length =
            prefix.parse().ok().or_else(|| ip_mask_to_prefix(prefix.parse().ok()?).ok())?;
        Some(Self { net: IpNet::new(ip, length).ok()?, has_prefix: true })
    }

    fn of(value: &Obj) -> Result<Self> {
        Self::parse(&text(value)?).ok_or_else(|| Fault::new("expected an IP address or network"))
    }

    fn ip(self) -> IpAddr {
        self.net.addr()
    }

    /// A negative index counts from the end.
    fn nth(self, index: i64) -> Option<IpAddr> {
        let ip = match index {
            ..0 => moved(self.net.broadcast(), index + 1),
            0.. => moved(self.net.network(), index),
        };
        ip.filter(|ip| self.net.contains(ip))
    }

    fn is_within(self, networks: &str) -> bool {
        networks.split(' ').filter_map(Self::parse).any(|it| it.net.contains(&self.ip()))
    }

    fn with_prefix(self, ip: IpAddr) -> String {
        format!("{ip}/{}", self.net.prefix_len())
    }

    fn as_given(self) -> String {
        if self.has_prefix { self.net.to_string() } else { self.ip().to_string() }
    }

    fn query(self, query: &str) -> Result<Obj> {
        const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
            192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
            240.0.0.0/4 0.0.0.0/8 ::/127 2001:db8::/32 fc00::/7 fe80::/10";
        const MULTICAST: &str = "224.0.0.0/4 ff00::/8";
        let (net, ip) = (self.net, self.ip());
        let hostmask = number(net.hostmask());
        let is_network = ip == net.network() && hostmask > 0;
        let is_host = !is_network || hostmask == 1;
        // Except on a link of two, the first and last addresses are not for hosts.
        let reserved = u8::from(hostmask > 1);
        let usable = |index| self.nth(index).unwrap_or(ip);
        let (first, last) = (usable(reserved.into()), usable(-1 - i64::from(reserved)));
        let given_if = |holds: bool| holds.then(|| self.as_given()).obj();
        Ok(match query {
            "" => self.as_given().obj(),
            "address" | "ip" => is_host.then(|| ip.to_string()).obj(),
            "network" | "network_id" => net.network().to_string().obj(),
            "netmask" => net.netmask().to_string().obj(),
            "hostmask" | "wildcard" => net.hostmask().to_string().obj(),
            "prefix" => i64::from(net.prefix_len()).obj(),
            "broadcast" => (hostmask > 1).then(|| net.broadcast().to_string()).obj(),
            "host" => is_host.then(|| net.to_string()).obj(),
            "ip/prefix" => (is_host && hostmask > 0).then(|| net.to_string()).obj(),
            "address/prefix" | "host/prefix" if is_host => net.to_string().obj(),
            "address/prefix" | "host/prefix" => false.obj(),
            "net" => is_network.then(|| net.to_string()).obj(),
            "subnet" | "network/prefix" => net.trunc().to_string().obj(),
            "cidr" => net.to_string().obj(),
            "size" => (BigInt::from(hostmask) + 1_u8).obj(),
            "size_usable" if hostmask == 0 => 0.into(),
            "size_usable" => (BigInt::from(hostmask) + 1_u8 - 2 * reserved).obj(),
            "first_usable" | "last_usable" | "range_usable" if hostmask == 0 => {
                fail!("`{query}` needs a network");
            }
            "first_usable" => first.to_string().obj(),
            "last_usable" => last.to_string().obj(),
            "range_usable" => format!("{first}-{last}").obj(),
            "private" => given_if(self.is_within(PRIVATE)),
            "public" => given_if(!self.is_within(PRIVATE) && !self.is_within(MULTICAST)),
            "multicast" => given_if(self.is_within(MULTICAST)),
            "loopback" => given_if(self.is_within("127.0.0.0/8 ::1")),
            "link-local" => given_if(self.is_within("169.254.0.0/16 fe80::/10")),
            "version" => Obj::from(if ip.is_ipv4() { 4 } else { 6 }),
            "int" if self.has_prefix => format!("{}/{}", number(ip), net.prefix_len()).obj(),
            "int" => BigInt::from(number(ip)).obj(),
            "bool" => true.obj(),
            "type" => if is_network { "network" } else { "address" }.obj(),
            _ => match (query.parse(), Self::parse(query)) {
                (Ok(_), _) if hostmask == 0 => self.as_given().obj(),
                (Ok(index), _) => {
                    self.nth(index).map_or(false.obj(), |ip| self.with_prefix(ip).obj())
                }
                (_, Some(network)) => given_if(network.net.contains(&net)),
                _ => fail!("the query `{query}` is not supported"),
            },
        })
    }
}

fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// `None` past the first or the last address that there is.
fn moved(ip: IpAddr, by: i64) -> Option<IpAddr> {
    let bits = number(ip).checked_add_signed(by.into())?;
    Some(match ip {
        IpAddr::V4(_) => Ipv4Addr::from_bits(bits.try_into().ok()?).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
    })
}

/// One answer, false for what is no address. For a list, the answers that are not false.
fn each(call: &Call, admits: fn(Address) -> bool) -> Result<Obj> {
    let query = call.text_or("query", "")?;
    let answer = |value: &Obj| match Address::parse(&text(value)?).filter(|&it| admits(it)) {
        Some(address) => address.query(&query),
        None => Ok(false.obj()),
    };
    let View::List(list) = view(call.input)? else { return answer(call.input) };
    let answers = list.items().iter().map(answer).collect::<Result<_>>()?;
    Ok(retain(answers, |answer| Ok(answer.is_true()))?.obj())
}

fn wrap(value: &Obj) -> Result<Obj> {
    Ok(match Address::parse(&text(value)?).filter(|address| address.ip().is_ipv6()) {
        Some(it) if it.has_prefix => format!("[{}]/{}", it.ip(), it.net.prefix_len()).obj(),
        Some(it) => format!("[{}]", it.ip()).obj(),
        None => value.clone(),
    })
}
