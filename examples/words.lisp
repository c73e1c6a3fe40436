;;;; opcost run -- sbcl --script examples/words.lisp
;;;;
;;;; Counts the words of this file twice, without and with declarations. Compare the two with
;;;;   opcost report --view functions

(defun count-words (text)
  (loop for previous = #\Space then char
        for char across text
        count (and (char<= previous #\Space) (char> char #\Space))))

(defun count-words-declared (text)
  (declare (type (simple-array character (*)) text))
  (loop for previous of-type character = #\Space then char
        for char across text
        count (and (char<= previous #\Space) (char> char #\Space))))

(defun read-text (file)
  (with-open-file (in file)
    (let ((text (make-string (file-length in))))
      (subseq text 0 (read-sequence text in)))))

(let ((text (read-text *load-truename*)))
  (dolist (counter '(count-words count-words-declared))
    (format t "~(~A~): ~D~%" counter (loop repeat 1000 maximize (funcall counter text)))))
