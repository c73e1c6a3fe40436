;;;; Hash tables, sorting and formatting: much of the time is in SBCL's own functions.

(defun spell (number)
  (with-output-to-string (out)
    (loop do (write-char (code-char (+ 97 (mod number 26))) out)
          until (zerop (setf number (floor number 26))))))

(defun frequencies (count)
  (let ((table (make-hash-table :test 'equal))
        (state 1))
    (dotimes (index count)
      (setf state (mod (* state 48271) 2147483647))
      (incf (gethash (spell (mod state (1+ (mod index 60000)))) table 0)))
    (sort (loop for word being the hash-keys of table using (hash-value count) collect (cons word count))
          (lambda (a b) (if (= (cdr a) (cdr b)) (string< (car a) (car b)) (> (cdr a) (cdr b)))))))

(format t "~S~%" (first (frequencies 1500000)))
