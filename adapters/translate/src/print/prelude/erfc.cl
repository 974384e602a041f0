// NVIDIA's own takes twice as long. With a = |x| and q = (a - 4) / (a + 4), the polynomial is
// (1 + 2a) exp(a^2) erfc(a), as Shepherd and Laframboise propose. It interpolates that function at
// 22 Chebyshev nodes for a up to 27.3, where erfc underflows.
RUR_INLINE double rur_erfc(double x) {
  double a = fabs(x) > 27.3 ? 27.3 : fabs(x), line = fma(2.0, a, 1.0), sum = a + 4;
  double inverse = 1 / (line * sum), q = (a - 4) * line * inverse;
  double p = -8.827824139476265e-09;
  p = fma(p, q, -9.229782964906567e-09);
  p = fma(p, q, 1.018155763923159e-07);
  p = fma(p, q, 5.829586025103651e-08);
  p = fma(p, q, -8.190803148450041e-07);
  p = fma(p, q, 3.104608870181641e-07);
  p = fma(p, q, 5.707283228489271e-06);
  p = fma(p, q, -1.12323425606321e-05);
  p = fma(p, q, -2.4398917153665706e-05);
  p = fma(p, q, 0.00015062573837285406);
  p = fma(p, q, -0.00019925657847632148);
  p = fma(p, q, -0.0007577743135517262);
  p = fma(p, q, 0.005031969925454691);
  p = fma(p, q, -0.01619773389628393);
  p = fma(p, q, 0.03716751554600587);
  p = fma(p, q, -0.0663303658271374);
  p = fma(p, q, 0.09373283499772478);
  p = fma(p, q, -0.10103906603559304);
  p = fma(p, q, 0.06809705425471074);
  p = fma(p, q, 0.015379652102606434);
  p = fma(p, q, -0.13962111684056264);
  p = fma(p, q, 1.2329951186255526);
  // The exponential magnifies the square's rounding, so that is taken back.
  double square = fma(a, a, 0.0), r = p * sum * inverse;
  r = fma(r, fma(-a, a, square), r) * exp(-square);
  return x < 0 ? 2 - r : r;
}
