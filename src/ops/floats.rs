//! f32 matrix products, for every processor.

/// Values, with the strides between rows and between columns.
type Strided<'a> = (&'a [f32], usize, usize);

/// The `gemm` crate has kernels for AVX-512, AVX2 and NEON, and picks among them itself.
pub(super) fn multiply(result: &mut [f32], a: Strided, b: Strided, [rows, depth, columns]: [usize; 3], add: bool) {
    assert!(result.len() == rows * columns && a.0.len() == rows * depth && b.0.len() == depth * columns);
    let [a_rows, a_columns, b_rows, b_columns, stride] = [a.1, a.2, b.1, b.2, columns].map(|stride| stride as isize);
    // SAFETY: each operand is dense, by rows or by columns, and the assertion checks its size.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            rows, columns, depth,
            result.as_mut_ptr(), 1, stride, add,
            a.0.as_ptr(), a_columns, a_rows,
            b.0.as_ptr(), b_columns, b_rows,
            1.0, 1.0, false, false, false, gemm::Parallelism::None,
        );
    };
}
