package send

import (
	"context"
	"io"
	"os"
)

// rereadable is the rest of a regular file as it is now, so that rows appended
// after the check are not sent unchecked. For anything else it is nil and -1.
func rereadable(in io.Reader) (*io.SectionReader, int64) {
	file, ok := in.(*os.File)
	if !ok {
		return nil, -1
	}
	info, statErr := file.Stat()
	start, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || !info.Mode().IsRegular() {
		return nil, -1
	}
	return io.NewSectionReader(file, start, info.Size()-start), info.Size() - start
}

// interruptible ends a read that waits on a quiet pipe when ctx ends.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	return reader
}
