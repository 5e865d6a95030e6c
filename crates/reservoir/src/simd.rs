//! One vector type over every float type and instruction set, and the dispatch that picks one.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use bytemuck::{NoUninit, Pod, cast};
use pulp::{Arch, Simd};

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Arch);

/// Evaluates `$body` with `$s` bound to the capability token of `$isa`. Everything that the body
/// calls on vectors must be `#[inline(always)]`, or it is compiled without those instructions.
///
/// On AVX2 a vector is a pair of registers, so that each weight that is loaded serves twice the series.
/// A kernel that loads no single weights asks for `unpaired` vectors.
macro_rules! dispatch {
    (unpaired $isa:expr, |$s:ident| $body:expr) => {
        dispatch!(@among $isa, std::convert::identity, $s, $body)
    };
    (@among $isa:expr, $avx2:path, $s:ident, $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($s) => dispatch!(@on $s, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(token) => {
                let $s = $avx2(token);
                dispatch!(@on $s, $body)
            }
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($s) => dispatch!(@on $s, $body),
            _ => {
                let $s = pulp::Scalar;
                $body
            }
        }
    };
    (@on $s:ident, $body:expr) => {
        pulp::Simd::vectorize($s, $crate::simd::once(#[inline(always)] || $body))
    };
    ($isa:expr, |$s:ident| $body:expr) => {
        dispatch!(@among $isa, pulp::x86::V3_512b, $s, $body)
    };
}

/// Whether a vector of `S` is a pair of registers, of which there are then only eight.
#[inline(always)]
pub(crate) const fn is_paired<S: Simd>(_: S) -> bool {
    S::REGISTER_COUNT == 8
}

/// Makes a closure `FnOnce` alone. Any other is called through a shim that is not inlined, and its
/// vector operations then become function calls, some thirty times slower.
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

impl Isa {
    /// The widest instruction set of this CPU.
    pub fn detect() -> Self {
        Self(Arch::new())
    }

    /// Every instruction set of this CPU, the scalar one first.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Arch::Scalar];
        #[cfg(target_arch = "x86_64")]
        {
            all.extend(pulp::x86::V3::try_new().map(Arch::V3));
            all.extend(pulp::x86::V4::try_new().map(Arch::V4));
        }
        #[cfg(target_arch = "aarch64")]
        all.extend(pulp::aarch64::Neon::try_new().map(Arch::Neon));
        all.into_iter().map(Self).collect()
    }

    /// `avx512`, `avx2`, `neon` or `scalar`.
    pub fn name(self) -> &'static str {
        match self.unpaired_lanes::<f32>() {
            16 => "avx512",
            8 => "avx2",
            4 => "neon",
            _ => "scalar",
        }
    }

    /// Runs `job` with this set's instructions, for the compiler to vectorize its loops with. That
    /// reaches only as far as `job` and what it calls are inlined.
    #[inline(always)]
    pub fn vectorize<R>(self, job: impl FnOnce() -> R) -> R {
        dispatch!(unpaired self, |_s| job())
    }

    /// How many series of `T` run side by side.
    pub fn lanes<T: Real>(self) -> usize {
        dispatch!(self, |s| lanes_of::<_, T>(s))
    }

    /// How many values of `T` one register holds.
    pub(crate) fn unpaired_lanes<T: Real>(self) -> usize {
        dispatch!(unpaired self, |s| lanes_of::<_, T>(s))
    }
}

fn lanes_of<S: Simd, T: Real>(_: S) -> usize {
    Vector::<S, T>::LANES
}

impl Default for Isa {
    fn default() -> Self {
        Self::detect()
    }
}

/// The float type of states: `f32` or `f64`.
pub trait Real: Lanewise + num_traits::Float + AddAssign + Pod + Debug + Send + Sync {
    /// The nearest value of this type.
    fn of(value: f64) -> Self;
    /// The same value as an `f64`.
    fn wide(self) -> f64;
}

/// pulp names each operation once per float type; this trait gives them common names.
#[doc(hidden)]
pub trait Lanewise: Sized + 'static {
    type Raw<S: Simd>: Pod;
    type Mask<S: Simd>: NoUninit;
    /// The bits of the mantissa, and how many of them lie in the float's top 32 bits.
    const MANTISSA: (u32, u32);
    const EXPONENT_BIAS: f64;
    /// An odd number of terms of `exp`'s Taylor series that reaches this precision on ±ln(2)/2.
    const TERMS: usize;
    /// The terms of `tanh`'s that do so on ±ln(2)/4.
    const TANH_TERMS: usize;
    /// The least exponent whose `exp` is a normal number.
    const LEAST_EXPONENT: f64;

    fn v_splat<S: Simd>(s: S, a: Self) -> Self::Raw<S>;
    fn v_add<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_sub<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_mul<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_div<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_min<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_max<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_abs<S: Simd>(s: S, a: Self::Raw<S>) -> Self::Raw<S>;
    fn v_sqrt<S: Simd>(s: S, a: Self::Raw<S>) -> Self::Raw<S>;
    fn v_mul_add<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>, c: Self::Raw<S>) -> Self::Raw<S>;
    fn v_gt<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Mask<S>;
    fn v_ge<S: Simd>(s: S, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Mask<S>;
    fn v_select<S: Simd>(s: S, m: Self::Mask<S>, a: Self::Raw<S>, b: Self::Raw<S>) -> Self::Raw<S>;
    fn v_sum<S: Simd>(s: S, a: Self::Raw<S>) -> Self;
    fn v_largest<S: Simd>(s: S, a: Self::Raw<S>) -> Self;
    fn v_shift_left<S: Simd>(s: S, a: Self::Raw<S>) -> Self::Raw<S>;
}

macro_rules! forward {
    ($($name:ident($($arg:ident),*) -> $out:ty = $target:ident;)*) => {$(
        #[inline(always)]
        fn $name<S: Simd>(s: S, $($arg: Self::Raw<S>),*) -> $out {
            s.$target($($arg),*)
        }
    )*};
}

macro_rules! real {
    ($t:ty, $raw:ident, $mask:ident, $mantissa:expr, $bias:expr, $terms:expr, $least:expr,
     $splat:ident $add:ident $sub:ident $mul:ident $div:ident $min:ident $max:ident $abs:ident
     $sqrt:ident $mul_add:ident $gt:ident $ge:ident $select:ident $sum:ident $largest:ident) => {
        impl Real for $t {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $t
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
        }

        impl Lanewise for $t {
            type Raw<S: Simd> = S::$raw;
            type Mask<S: Simd> = S::$mask;
            const MANTISSA: (u32, u32) = $mantissa;
            const EXPONENT_BIAS: f64 = $bias;
            const TERMS: usize = $terms.0;
            const TANH_TERMS: usize = $terms.1;
            const LEAST_EXPONENT: f64 = $least;

            forward! {
                v_add(a, b) -> Self::Raw<S> = $add;
                v_sub(a, b) -> Self::Raw<S> = $sub;
                v_mul(a, b) -> Self::Raw<S> = $mul;
                v_div(a, b) -> Self::Raw<S> = $div;
                v_min(a, b) -> Self::Raw<S> = $min;
                v_max(a, b) -> Self::Raw<S> = $max;
                v_abs(a) -> Self::Raw<S> = $abs;
                v_sqrt(a) -> Self::Raw<S> = $sqrt;
                v_mul_add(a, b, c) -> Self::Raw<S> = $mul_add;
                v_gt(a, b) -> Self::Mask<S> = $gt;
                v_ge(a, b) -> Self::Mask<S> = $ge;
                v_sum(a) -> Self = $sum;
                v_largest(a) -> Self = $largest;
            }
            #[inline(always)]
            fn v_splat<S: Simd>(s: S, a: Self) -> S::$raw {
                s.$splat(a)
            }
            #[inline(always)]
            fn v_select<S: Simd>(s: S, m: S::$mask, a: S::$raw, b: S::$raw) -> S::$raw {
                s.$select(m, a, b)
            }
            #[inline(always)]
            fn v_shift_left<S: Simd>(s: S, a: S::$raw) -> S::$raw {
                if size_of::<S::$raw>() == size_of::<S::u32s>() {
                    cast(s.wrapping_dyn_shl_u32s(cast(a), s.splat_u32s(Self::MANTISSA.1)))
                } else {
                    cast(cast::<_, u64>(a) << Self::MANTISSA.1)
                }
            }
        }
    };
}

real!(f32, f32s, m32s, (23, 23), 127.0, (7, 4), -80.0,
    splat_f32s add_f32s sub_f32s mul_f32s div_f32s min_f32s max_f32s abs_f32s sqrt_f32s
    mul_add_e_f32s greater_than_f32s greater_than_or_equal_f32s select_f32s reduce_sum_f32s
    reduce_max_f32s);
real!(f64, f64s, m64s, (52, 20), 1023.0, (13, 9), -700.0,
    splat_f64s add_f64s sub_f64s mul_f64s div_f64s min_f64s max_f64s abs_f64s sqrt_f64s
    mul_add_e_f64s greater_than_f64s greater_than_or_equal_f64s select_f64s reduce_sum_f64s
    reduce_max_f64s);

/// As many values of `T` as the instruction set `S` handles at once.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, T: Real>(S, T::Raw<S>);

/// Asks for the memory some way after `values`, which need not exist. A block's states outgrow the
/// caches, and a loop that reads them in order waits for half its time without this.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch_after<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        let place = values.as_ptr().cast::<i8>().wrapping_add(8192);
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(place);
    }
}

/// `values` as whole vectors.
#[inline(always)]
pub(crate) fn vectors<S: Simd, T: Real>(_: S, values: &[T]) -> &[T::Raw<S>] {
    bytemuck::cast_slice(values)
}

/// `values` as whole, writable vectors.
#[inline(always)]
pub(crate) fn vectors_mut<S: Simd, T: Real>(_: S, values: &mut [T]) -> &mut [T::Raw<S>] {
    bytemuck::cast_slice_mut(values)
}

macro_rules! operators {
    ($($trait:ident $name:ident $target:ident),*) => {$(
        impl<S: Simd, T: Real> $trait for Vector<S, T> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self(self.0, T::$target(self.0, self.1, other.1))
            }
        }
    )*};
}
operators!(Add add v_add, Sub sub v_sub, Mul mul v_mul, Div div v_div);

impl<S: Simd, T: Real> Vector<S, T> {
    pub const LANES: usize = size_of::<T::Raw<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn new(s: S, raw: T::Raw<S>) -> Self {
        Self(s, raw)
    }
    #[inline(always)]
    pub fn raw(self) -> T::Raw<S> {
        self.1
    }
    #[inline(always)]
    pub fn splat(s: S, value: T) -> Self {
        Self(s, T::v_splat(s, value))
    }
    #[inline(always)]
    pub fn constant(s: S, value: f64) -> Self {
        Self::splat(s, T::of(value))
    }
    /// A constant for the same instruction set as `self`.
    #[inline(always)]
    pub fn like(self, value: f64) -> Self {
        Self::constant(self.0, value)
    }
    /// The vector at `index` of `values`.
    #[inline(always)]
    pub fn load(s: S, values: &[T], index: usize) -> Self {
        Self(s, vectors(s, &values[index * Self::LANES..][..Self::LANES])[0])
    }
    #[inline(always)]
    pub fn store(self, values: &mut [T], index: usize) {
        vectors_mut(self.0, &mut values[index * Self::LANES..][..Self::LANES])[0] = self.1;
    }
    /// `self * factor + addend`, fused where the hardware can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, T::v_mul_add(self.0, self.1, factor.1, addend.1))
    }
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, T::v_min(self.0, self.1, other.1))
    }
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, T::v_max(self.0, self.1, other.1))
    }
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, T::v_abs(self.0, self.1))
    }
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, T::v_sqrt(self.0, self.1))
    }
    #[inline(always)]
    pub fn gt(self, other: Self) -> T::Mask<S> {
        T::v_gt(self.0, self.1, other.1)
    }
    #[inline(always)]
    pub fn ge(self, other: Self) -> T::Mask<S> {
        T::v_ge(self.0, self.1, other.1)
    }
    /// `self` in the lanes where `mask` holds, and `otherwise` in the rest.
    #[inline(always)]
    pub fn when(self, mask: T::Mask<S>, otherwise: Self) -> Self {
        Self(self.0, T::v_select(self.0, mask, self.1, otherwise.1))
    }
    /// Whether a mask is as wide as a vector, with all bits set in the lanes where it holds.
    const HAS_WIDE_MASKS: bool = size_of::<T::Mask<S>>() == size_of::<T::Raw<S>>();

    /// `self` in the lanes where `mask` holds, and zero in the rest.
    #[inline(always)]
    pub fn only(self, mask: T::Mask<S>) -> Self {
        if Self::HAS_WIDE_MASKS {
            Self(self.0, cast(self.0.and_u32s(cast(self.1), cast(mask))))
        } else {
            self.when(mask, self.like(0.0))
        }
    }
    /// Where a count starts: from here on, a float's last place is 1.
    #[inline(always)]
    pub fn origin(s: S) -> Self {
        Self::constant(s, (1u64 << T::MANTISSA.0) as f64)
    }
    /// One more in the lanes where `mask` holds, for a count from the [origin](Self::origin).
    #[inline(always)]
    pub fn counting(self, mask: T::Mask<S>) -> Self {
        if Self::HAS_WIDE_MASKS && size_of::<T>() == size_of::<u32>() {
            // As an integer, such a mask is −1.
            Self(self.0, cast(self.0.sub_u32s(cast(self.1), cast(mask))))
        } else {
            (self + self.like(1.0)).when(mask, self)
        }
    }
    #[inline(always)]
    pub fn sum(self) -> T {
        T::v_sum(self.0, self.1)
    }
    #[inline(always)]
    pub fn largest(self) -> T {
        T::v_largest(self.0, self.1)
    }
    /// Two to the power of `self`, which must hold whole numbers within the type's exponents.
    #[inline(always)]
    pub fn power_of_two(self) -> Self {
        // The sum leaves the biased exponent in the lowest bits of the float's top word, from
        // where one shift moves it into the exponent field.
        let placed = self + self.like(f64::from(1u32 << T::MANTISSA.1) + T::EXPONENT_BIAS);
        Self(self.0, T::v_shift_left(self.0, placed.1))
    }
}
