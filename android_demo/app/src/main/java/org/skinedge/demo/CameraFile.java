package org.skinedge.demo;

import android.content.ClipData;
import android.content.ContentProvider;
import android.content.ContentValues;
import android.content.Context;
import android.content.Intent;
import android.database.Cursor;
import android.database.MatrixCursor;
import android.net.Uri;
import android.os.ParcelFileDescriptor;
import android.provider.MediaStore;
import android.provider.OpenableColumns;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;

/** One private file for the camera app to write to. Without it, a camera returns a thumbnail. */
public final class CameraFile extends ContentProvider {
  private static final String NAME = "photo.jpg";
  private static final int ACCESS =
      Intent.FLAG_GRANT_READ_URI_PERMISSION | Intent.FLAG_GRANT_WRITE_URI_PERMISSION;

  static Intent captureIntent(Context context) {
    discard(context); // so that a camera that writes nothing cannot pass an old photo off as new
    Intent intent = new Intent(MediaStore.ACTION_IMAGE_CAPTURE).addFlags(ACCESS);
    intent.setClipData(ClipData.newRawUri("", uri(context)));
    return intent.putExtra(MediaStore.EXTRA_OUTPUT, uri(context));
  }

  static byte[] read(Context context) throws IOException {
    if (file(context).length() == 0) {
      throw new FileNotFoundException();
    }
    return Files.readAllBytes(file(context).toPath());
  }

  /** The photo may be a patient's, so it is kept in memory only. */
  static void discard(Context context) {
    context.revokeUriPermission(uri(context), ACCESS);
    file(context).delete();
  }

  private static Uri uri(Context context) {
    return Uri.parse("content://" + context.getPackageName() + ".camera/" + NAME);
  }

  private static File file(Context context) {
    return new File(context.getCacheDir(), NAME);
  }

  @Override
  public boolean onCreate() {
    return true;
  }

  @Override
  public ParcelFileDescriptor openFile(Uri uri, String mode) throws FileNotFoundException {
    return ParcelFileDescriptor.open(file(getContext()), ParcelFileDescriptor.parseMode(mode));
  }

  @Override
  public String getType(Uri uri) {
    return "image/jpeg";
  }

  @Override
  public Cursor query(Uri uri, String[] columns, String where, String[] values, String order) {
    String[] all = {OpenableColumns.DISPLAY_NAME, OpenableColumns.SIZE};
    // Camera apps read columns by position. One that is not known here stays null.
    MatrixCursor cursor = new MatrixCursor(columns == null ? all : columns);
    cursor
        .newRow()
        .add(OpenableColumns.DISPLAY_NAME, NAME)
        .add(OpenableColumns.SIZE, file(getContext()).length());
    return cursor;
  }

  @Override
  public Uri insert(Uri uri, ContentValues values) {
    return null;
  }

  @Override
  public int update(Uri uri, ContentValues values, String where, String[] arguments) {
    return 0;
  }

  @Override
  public int delete(Uri uri, String where, String[] arguments) {
    return 0;
  }
}
