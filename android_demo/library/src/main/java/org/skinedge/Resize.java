package org.skinedge;

/**
 * The antialiased bilinear resize that the model was trained with. Android's own scaling reads only
 * four pixels for each that it writes, which changes the answers.
 */
final class Resize {
  private static final int CHANNELS = 3;
  // Weights are fixed-point with 22 bits, as in training, so that every byte comes out the same.
  private static final int ONE = 1 << 22;
  private static final int LARGEST_BLOCK = 16;

  private Resize() {}

  /** The whole picture as size x size RGB bytes. Binning first averages blocks of its pixels. */
  static byte[] toInput(Picture picture, int size, boolean binned) {
    int across = binned ? blockSide(picture.width, size) : 1;
    int down = binned ? blockSide(picture.height, size) : 1;
    int width = picture.width / across;
    int height = picture.height / down;
    byte[] columns = resizeRowsAndTranspose(blockMeans(picture, across, down), width, height, size);
    return resizeRowsAndTranspose(columns, height, size, size);
  }

  /** The largest power of two that leaves one and a half times the input. */
  private static int blockSide(int length, int size) {
    int side = LARGEST_BLOCK;
    while (side > 1 && 2 * (length / side) < 3 * size) {
      side /= 2;
    }
    return side;
  }

  /** Over white. Pixels at the right and the bottom that do not fill a block are dropped. */
  private static byte[] blockMeans(Picture picture, int across, int down) {
    int width = picture.width / across;
    int area = across * down;
    byte[] rgb = new byte[width * (picture.height / down) * CHANNELS];
    int next = 0;
    for (int top = 0; top + down <= picture.height; top += down) {
      int[] sums = new int[width * CHANNELS];
      for (int row = top; row < top + down; row++) {
        for (int column = 0; column < width * across; column++) {
          addOverWhite(picture.argb[row * picture.width + column], sums, column / across * CHANNELS);
        }
      }
      for (int sum : sums) {
        rgb[next++] = (byte) ((sum + area / 2) / area);
      }
    }
    return rgb;
  }

  private static void addOverWhite(int pixel, int[] sums, int at) {
    int alpha = pixel >>> 24;
    for (int shift = 16; shift >= 0; shift -= 8) {
      sums[at++] += ((pixel >> shift & 255) * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }

  private static byte[] resizeRowsAndTranspose(byte[] rgb, int length, int rows, int newLength) {
    byte[] result = new byte[newLength * rows * CHANNELS];
    double step = (double) length / newLength;
    double reach = Math.max(step, 1);
    for (int position = 0; position < newLength; position++) {
      double centre = (position + 0.5) * step;
      int first = Math.max((int) (centre - reach + 0.5), 0);
      int end = Math.min((int) (centre + reach + 0.5), length);
      int[] weights = triangle(first, end, centre, reach);
      for (int row = 0; row < rows; row++) {
        for (int channel = 0; channel < CHANNELS; channel++) {
          int from = (row * length + first) * CHANNELS + channel;
          int sum = ONE / 2;
          for (int tap = 0; tap < weights.length; tap++) {
            sum += weights[tap] * (rgb[from + tap * CHANNELS] & 255);
          }
          result[(position * rows + row) * CHANNELS + channel] = (byte) Math.min(sum / ONE, 255);
        }
      }
    }
    return result;
  }

  private static int[] triangle(int first, int end, double centre, double reach) {
    double[] weights = new double[end - first];
    double total = 0;
    for (int tap = 0; tap < weights.length; tap++) {
      weights[tap] = Math.max(0, 1 - Math.abs(first + tap + 0.5 - centre) / reach);
      total += weights[tap];
    }
    int[] shares = new int[weights.length];
    for (int tap = 0; tap < weights.length; tap++) {
      shares[tap] = (int) Math.round(weights[tap] / total * ONE);
    }
    return shares;
  }
}
