//! Keeps stored data apart from the types that the code works with, so that those can be renamed and reshaped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use strandline_data::{Instant, Result};

use crate::format;

/// A working type, and the frozen type that is written in its place.
pub trait Stored: Sized {
    type Frozen: Serialize + DeserializeOwned;

    fn freeze(&self) -> Self::Frozen;

    fn thaw(frozen: Self::Frozen) -> Self;

    fn encode(&self) -> Result<String> {
        format::encode(&self.freeze())
    }

    /// `what` names the thing for the error, such as "a queue message".
    fn decode(what: &str, text: &str) -> Result<Self> {
        format::decode(what, text).map(Self::thaw)
    }
}

/// For `#[serde(with = ...)]`, where a connector's own stored type holds a working type.
pub mod as_frozen {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Stored;

    pub fn serialize<T: Stored, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
        value.freeze().serialize(to)
    }

    pub fn deserialize<'de, T: Stored, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::Frozen::deserialize(from).map(T::thaw)
    }
}

/// For types whose JSON is fixed already.
macro_rules! unchanged {
    ($($name:ty),+ $(,)?) => {$(
        impl Stored for $name {
            type Frozen = Self;
            fn freeze(&self) -> Self { self.clone() }
            fn thaw(frozen: Self) -> Self { frozen }
        }
    )+};
}

/// Declares the frozen twin of each struct, and converts field by field.
macro_rules! structs {
    ($($name:ident { $($(#[$rule:meta])* $field:ident: $type:ty),+ $(,)? })+) => {$(const _: () = {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Twin { $($(#[$rule])* $field: <$type as Stored>::Frozen),+ }

        impl Stored for $name {
            type Frozen = Twin;
            fn freeze(&self) -> Twin { Twin { $($field: self.$field.freeze()),+ } }
            fn thaw(twin: Twin) -> Self { Self { $($field: Stored::thaw(twin.$field)),+ } }
        }
    };)+};
}

/// The same for enums. The parts of a tuple variant need names here, which are not stored.
macro_rules! enums {
    ($($name:ident {
        $($(#[$rule:meta])* $variant:ident $(($($part:ident: $of:ty),+))? $({ $($field:ident: $type:ty),+ })?),+ $(,)?
    })+) => {$(const _: () = {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Twin {
            $($(#[$rule])* $variant $(($(<$of as Stored>::Frozen),+))? $({ $($field: <$type as Stored>::Frozen),+ })?),+
        }

        impl Stored for $name {
            type Frozen = Twin;
            fn freeze(&self) -> Twin {
                match self {$(
                    Self::$variant $(($($part),+))? $({ $($field),+ })? =>
                        Twin::$variant $(($($part.freeze()),+))? $({ $($field: $field.freeze()),+ })?
                ),+}
            }
            fn thaw(twin: Twin) -> Self {
                match twin {$(
                    Twin::$variant $(($($part),+))? $({ $($field),+ })? =>
                        Self::$variant $(($(Stored::thaw($part)),+))? $({ $($field: Stored::thaw($field)),+ })?
                ),+}
            }
        }
    };)+};
}

pub(crate) use enums;
pub(crate) use structs;
pub(crate) use unchanged;

unchanged!(
    bool,
    u8,
    i16,
    u16,
    u32,
    u64,
    usize,
    f64,
    String,
    Instant,
    Duration,
    chrono_tz::Tz,
    serde_json::Value
);
unchanged!(BTreeSet<String>, BTreeMap<String, usize>);

macro_rules! lists {
    ($($list:ident),+) => {$(
        impl<T: Stored> Stored for $list<T> {
            type Frozen = Vec<T::Frozen>;
            fn freeze(&self) -> Self::Frozen { self.iter().map(T::freeze).collect() }
            fn thaw(frozen: Self::Frozen) -> Self { frozen.into_iter().map(T::thaw).collect() }
        }
    )+};
}

lists!(Vec, VecDeque);

impl<T: Stored> Stored for Option<T> {
    type Frozen = Option<T::Frozen>;

    fn freeze(&self) -> Self::Frozen {
        self.as_ref().map(T::freeze)
    }

    fn thaw(frozen: Self::Frozen) -> Self {
        frozen.map(T::thaw)
    }
}

impl<T: Stored> Stored for Box<T> {
    type Frozen = Box<T::Frozen>;

    fn freeze(&self) -> Self::Frozen {
        Box::new(T::freeze(self))
    }

    fn thaw(frozen: Self::Frozen) -> Self {
        Self::new(T::thaw(*frozen))
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Frozen = (A::Frozen, B::Frozen);

    fn freeze(&self) -> Self::Frozen {
        (self.0.freeze(), self.1.freeze())
    }

    fn thaw((a, b): Self::Frozen) -> Self {
        (A::thaw(a), B::thaw(b))
    }
}
