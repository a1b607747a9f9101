package org.skinedge;

import java.io.IOException;

/** The platform's image decoder. */
public interface Decoder {
  /** An upright picture, with a JPEG reduced by {@link Picture#jpegDivisor} for that size. */
  Picture decode(byte[] file, int decodeSize) throws IOException;
}
