//! Random choices. With a seed they are Python's, so `60 | random(seed=inventory_hostname)` keeps
//! the minute that Ansible gave each host.

use itertools::Itertools;
use sha2::{Digest, Sha512};

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::object::{IntoObj, Obj, View, text, view};

pub static FILTERS: &[Builtin] = builtins! {
    "random" ("start step seed") => |c| {
        let View::Int(end) = view(c.input)? else { return Random::new(c)?.choose(&c.items()?) };
        let (start, step) = (c.int_or("start", 0)?, c.int_or("step", 1)?.max(1));
        if start >= end {
            fail!("the range is empty");
        }
        let steps = Random::new(c)?.below(end.abs_diff(start).div_ceil(step as u64));
        Ok(start.wrapping_add_unsigned(steps * step as u64).obj())
    },
    "shuffle" ("seed") => |c| {
        let (mut items, mut random) = (c.items()?, Random::new(c)?);
        for last in (1..items.len()).rev() {
            items.swap(last, random.below(last as u64 + 1) as usize);
        }
        Ok(items)
    },
};

pub struct Random(Option<Twister>);

impl Random {
    /// From the call's `seed`, if it has one.
    pub fn new(call: &Call) -> Result<Self> {
        let Some(seed) = call.given("seed") else { return Ok(Self::unseeded(call)) };
        // Python seeds with a number, or with text and its SHA-512 read as one.
        let bytes = match view(seed)? {
            View::Int(number) => number.unsigned_abs().to_be_bytes().to_vec(),
            _ => text(seed)?.bytes().chain(Sha512::digest(&*text(seed)?)).collect(),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let mut key = bytes.rchunks(4).map(word).collect_vec();
        while let [_, .., 0] = key[..] {
            key.pop();
        }
        Ok(Self(Some(Twister::new(&key))))
    }

    /// Strong enough for passwords.
    pub fn unseeded(call: &Call) -> Self {
        call.context.run.never_reuse();
        Self(None)
    }

    fn below(&mut self, limit: u64) -> u64 {
        let Some(twister) = &mut self.0 else { return rand::random_range(0..limit) };
        let bits = limit.ilog2() + 1;
        loop {
            let low = u64::from(twister.next() >> 32_u32.saturating_sub(bits));
            let high = if bits > 32 { u64::from(twister.next() >> (64 - bits)) } else { 0 };
            if high << 32 | low < limit {
                return high << 32 | low;
            }
        }
    }

    pub fn choose(&mut self, items: &[Obj]) -> Result<Obj> {
        if items.is_empty() {
            fail!("there is nothing to choose from");
        }
        Ok(items[self.below(items.len() as u64) as usize].clone())
    }

    /// `alphabet` is not empty.
    pub fn text(&mut self, alphabet: &str, length: usize) -> String {
        let alphabet = alphabet.chars().collect_vec();
        (0..length).map(|_| alphabet[self.below(alphabet.len() as u64) as usize]).collect()
    }
}

const WORDS: usize = 624;

/// Matsumoto and Nishimura's MT19937, seeded from an array.
struct Twister {
    state: Vec<u32>,
    index: usize,
}

impl Twister {
    fn new(key: &[u32]) -> Self {
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = vec![19_650_218];
        for index in 1..WORDS {
            state.push(spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32));
        }
        let keyed_rounds = WORDS.max(key.len());
        for (round, index) in (1..WORDS).cycle().take(keyed_rounds + WORDS - 1).enumerate() {
            let mixed = |factor| state[index] ^ spread(state[index - 1], factor);
            state[index] = match round % key.len() {
                _ if round >= keyed_rounds => mixed(1_566_083_941).wrapping_sub(index as u32),
                at => mixed(1_664_525).wrapping_add(key[at]).wrapping_add(at as u32),
            };
            if index == WORDS - 1 {
                state[0] = state[index];
            }
        }
        state[0] = 1 << 31;
        Self { state, index: 0 }
    }

    fn next(&mut self) -> u32 {
        let word = |offset| self.state[(self.index + offset) % WORDS];
        let joined = word(0) & 0x8000_0000 | word(1) & 0x7fff_ffff;
        let mut value = word(397) ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.state[self.index] = value;
        self.index = (self.index + 1) % WORDS;
        value ^= value >> 11;
        value ^= value << 7 & 0x9d2c_5680;
        value ^= value << 15 & 0xefc6_0000;
        value ^ value >> 18
    }
}
