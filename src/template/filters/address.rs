//! The common forms of the `ansible.utils` filters for IP addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;

use super::select::retain;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{IntoObj, Obj, View, as_int, text, view};

pub static FILTERS: &[Builtin] = builtins! {
    "ipaddr" ("query") => |c| each(c, |_| true),
    "ipv4" ("query") => |c| each(c, |address| address.bits == 32),
    "ipv6" ("query") => |c| each(c, |address| address.bits == 128),
    "ipwrap" ("") => |c| match view(c.input)? {
        View::List(list) => Ok(list.items().iter().map(wrap).collect::<Result<Vec<_>>>()?.obj()),
        _ => wrap(c.input),
    },
    "ipmath" ("amount") => |c| {
        let address = Address::of(c.input)?;
        let moved = address.ip.checked_add_signed(as_int(c.need("amount")?)?.into());
        let moved = moved.filter(|&ip| ip <= u128::MAX >> (128 - address.bits));
        moved.map(|ip| address.show(ip)).ok_or_else(|| Fault::new("the result is not an address"))
    },
    "nthhost" ("query") => |c| {
        let address = Address::of(c.input)?;
        let host = address.nth(c.need_text("query")?.parse().map_err(Fault::new)?);
        Ok(host.map_or(false.obj(), |ip| address.show(ip).obj()))
    },
    "network_in_network" ("test") => |c| {
        Ok(Address::of(c.input)?.contains(Address::of(c.need("test")?)?))
    },
};

/// An address, and the network that it is in.
#[derive(Clone, Copy)]
struct Address {
    ip: u128,
    bits: u32,
    prefix: u32,
    has_prefix: bool,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let (ip, prefix) = text.split_once('/').map_or((text, None), |(ip, it)| (ip, Some(it)));
        let number = ip.parse::<u32>().map(|number| IpAddr::V4(number.into()));
        let (ip, bits) = match ip.parse().or(number).ok()? {
            IpAddr::V4(ip) => (ip.to_bits().into(), 32),
            IpAddr::V6(ip) => (ip.to_bits(), 128),
        };
        let length = |prefix: &str| {
            let mask = prefix.parse().map(Ipv4Addr::to_bits).ok();
            let mask = mask.filter(|mask| mask.leading_ones() == mask.count_ones());
            mask.map(u32::count_ones).or(prefix.parse().ok()).filter(|&length| length <= bits)
        };
        Some(Self {
            ip,
            bits,
            prefix: prefix.map_or(Some(bits), length)?,
            has_prefix: prefix.is_some(),
        })
    }

    fn of(value: &Obj) -> Result<Self> {
        Self::parse(&text(value)?).ok_or_else(|| Fault::new("expected an IP address or network"))
    }

    fn hostmask(self) -> u128 {
        u128::MAX.checked_shr(128 - (self.bits - self.prefix)).unwrap_or(0)
    }

    fn first(self) -> u128 {
        self.ip & !self.hostmask()
    }

    fn last(self) -> u128 {
        self.ip | self.hostmask()
    }

    /// A negative index counts from the end.
    fn nth(self, index: i64) -> Option<u128> {
        let offset = u128::from(if index < 0 { !index } else { index }.unsigned_abs());
        let pick = || if index < 0 { self.last() - offset } else { self.first() + offset };
        (offset <= self.hostmask()).then(pick)
    }

    fn contains(self, other: Self) -> bool {
        self.bits == other.bits && self.first() <= other.first() && other.last() <= self.last()
    }

    fn is_within(self, networks: &str) -> bool {
        networks
            .split(' ')
            .filter_map(Self::parse)
            .any(|it| it.contains(Self { prefix: self.bits, ..self }))
    }

    fn show(self, ip: u128) -> String {
        match self.bits {
            32 => Ipv4Addr::from_bits(ip as u32).to_string(),
            _ => Ipv6Addr::from_bits(ip).to_string(),
        }
    }

    fn with_prefix(self, ip: u128) -> String {
        format!("{}/{}", self.show(ip), self.prefix)
    }

    fn as_given(self) -> String {
        if self.has_prefix { self.with_prefix(self.ip) } else { self.show(self.ip) }
    }

    fn query(self, query: &str) -> Result<Obj> {
        const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
            192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
            240.0.0.0/4 0.0.0.0/8 ::/127 2001:db8::/32 fc00::/7 fe80::/10";
        const MULTICAST: &str = "224.0.0.0/4 ff00::/8";
        let (first, last, hostmask) = (self.first(), self.last(), self.hostmask());
        let is_network = self.ip == first && hostmask > 0;
        let is_host = !is_network || hostmask == 1;
        // Except on a link of two, the first and last addresses are not for hosts.
        let reserved = u128::from(hostmask > 1);
        let given_if = |holds: bool| holds.then(|| self.as_given()).obj();
        Ok(match query {
            "" => self.as_given().obj(),
            "address" | "ip" => is_host.then(|| self.show(self.ip)).obj(),
            "network" | "network_id" => self.show(first).obj(),
            "netmask" => self.show(!hostmask).obj(),
            "hostmask" | "wildcard" => self.show(hostmask).obj(),
            "prefix" => i64::from(self.prefix).obj(),
            "broadcast" => (hostmask > 1).then(|| self.show(last)).obj(),
            "host" => is_host.then(|| self.with_prefix(self.ip)).obj(),
            "ip/prefix" => (is_host && hostmask > 0).then(|| self.with_prefix(self.ip)).obj(),
            "address/prefix" | "host/prefix" if is_host => self.with_prefix(self.ip).obj(),
            "address/prefix" | "host/prefix" => false.obj(),
            "net" => is_network.then(|| self.with_prefix(first)).obj(),
            "subnet" | "network/prefix" => self.with_prefix(first).obj(),
            "cidr" => self.with_prefix(self.ip).obj(),
            "size" => (BigInt::from(hostmask) + 1_u8).obj(),
            "size_usable" if hostmask == 0 => 0.into(),
            "size_usable" => BigInt::from(hostmask - 2 * reserved + 1).obj(),
            "first_usable" | "last_usable" | "range_usable" if hostmask == 0 => {
                fail!("`{query}` needs a network");
            }
            "first_usable" => self.show(first + reserved).obj(),
            "last_usable" => self.show(last - reserved).obj(),
            "range_usable" => {
                format!("{}-{}", self.show(first + reserved), self.show(last - reserved)).obj()
            }
            "private" => given_if(self.is_within(PRIVATE)),
            "public" => given_if(!self.is_within(PRIVATE) && !self.is_within(MULTICAST)),
            "multicast" => given_if(self.is_within(MULTICAST)),
            "loopback" => given_if(self.is_within("127.0.0.0/8 ::1")),
            "link-local" => given_if(self.is_within("169.254.0.0/16 fe80::/10")),
            "version" => Obj::from(if self.bits == 32 { 4 } else { 6 }),
            "int" if self.has_prefix => format!("{}/{}", self.ip, self.prefix).obj(),
            "int" => BigInt::from(self.ip).obj(),
            "bool" => true.obj(),
            "type" => if is_network { "network" } else { "address" }.obj(),
            _ => match (query.parse(), Self::parse(query)) {
                (Ok(_), _) if hostmask == 0 => self.as_given().obj(),
                (Ok(index), _) => {
                    self.nth(index).map_or(false.obj(), |ip| self.with_prefix(ip).obj())
                }
                (_, Some(network)) => given_if(network.contains(self)),
                _ => fail!("the query `{query}` is not supported"),
            },
        })
    }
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
    Ok(match Address::parse(&text(value)?).filter(|address| address.bits == 128) {
        Some(it) if it.has_prefix => format!("[{}]/{}", it.show(it.ip), it.prefix).obj(),
        Some(it) => format!("[{}]", it.show(it.ip)).obj(),
        None => value.clone(),
    })
}
