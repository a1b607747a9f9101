package org.skinedge.demo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** Runs test classes, and leaves a file for each test: empty, or with the trace of its failure. */
public final class Outcomes extends RunListener {
  private final Path folder = Path.of(System.getProperty("journey.out"));

  public static void main(String[] classes) throws ClassNotFoundException {
    JUnitCore junit = new JUnitCore();
    junit.addListener(new Outcomes());
    for (String name : classes) {
      junit.run(Class.forName("org.skinedge.demo." + name));
    }
    System.exit(0); // the apps' workers would keep the JVM alive
  }

  @Override
  public void testFailure(Failure failure) throws Exception {
    append(failure.getDescription(), failure.getTrace());
  }

  @Override
  public void testFinished(Description test) throws Exception {
    append(test, "");
  }

  private void append(Description test, String text) throws Exception {
    Path file = folder.resolve(test.getMethodName() + ".txt");
    Files.writeString(file, text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }
}
