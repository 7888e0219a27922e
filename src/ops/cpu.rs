//! Which vector instructions to use, chosen when the program runs.

use std::sync::OnceLock;

use crate::{Error, Result};

const SETTING: &str = "THREADCAUSE_CPU";

/// In rising order of speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// No tuned operations: plain candle, as on a GPU.
    Portable,
    /// What every processor of the target has: NEON on Arm, SSE2 on x86.
    Baseline,
    /// AVX2 with integer products.
    Avx2,
    /// AVX-512 with f32 products.
    Avx512,
    /// AVX-512 with int8 and bf16 products, each where the processor has them.
    Vnni,
    /// AVX-512, with int8 and bf16 products on AMX.
    Amx,
}

const NAMES: [(&str, Level); 6] = [
    ("portable", Level::Portable),
    ("baseline", Level::Baseline),
    ("avx2", Level::Avx2),
    ("avx512", Level::Avx512),
    ("vnni", Level::Vnni),
    ("best", Level::Amx),
];

/// The best level that the processor has and the setting allows.
pub(crate) fn checked_level() -> Result<Level> {
    let allowed = match std::env::var(SETTING) {
        Ok(name) if !name.is_empty() => {
            NAMES.iter().find(|(known, _)| *known == name).map(|pair| pair.1).ok_or_else(|| {
                Error::Device(format!(
                    "{SETTING} is {name:?}; set it to one of {}",
                    NAMES.map(|pair| pair.0).join(", ")
                ))
            })?
        }
        _ => Level::Amx,
    };
    Ok(allowed.min(detected()))
}

fn detected() -> Level {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        return match avx512 {
            true if super::panels::has_bf16() && super::panels::has_int8() && super::tiles::request() => Level::Amx,
            true => Level::Vnni,
            false => Level::Avx2,
        };
    }
    Level::Baseline
}

/// Never above what the processor has, which is what makes the calls below sound.
#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    #[cfg(test)]
    if let Some(level) = FORCED.get() {
        return level;
    }
    *LEVEL.get_or_init(|| checked_level().unwrap_or_else(|_| detected()))
}

/// Runs `work` compiled for the current level. It, and what it calls in its loops, must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,fma")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        match level() {
            // SAFETY: `level` saw these features.
            Level::Amx | Level::Vnni | Level::Avx512 => return unsafe { avx512(work) },
            // SAFETY: as above.
            Level::Avx2 => return unsafe { avx2(work) },
            Level::Baseline | Level::Portable => {}
        }
    }
    work()
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs `check` on this thread at each tuned level that the processor has.
#[cfg(test)]
pub(crate) fn at_each_level(mut check: impl FnMut()) {
    for (_, level) in NAMES.into_iter().filter(|&(_, level)| level > Level::Portable && level <= detected()) {
        FORCED.set(Some(level));
        check();
    }
    FORCED.set(None);
}
